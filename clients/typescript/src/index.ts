/** Client for the workspaces that `fsmount serve` offers over HTTP. */

import { FsError, NoWorkspace } from "./errors.js";
import { type Body, type Path, segment, type Token, Transport, unescape } from "./transport.js";

export { FsError, type Limit, NoWorkspace, QuotaExceeded, WorkspaceLost } from "./errors.js";
export type { Path, Token } from "./transport.js";

export interface Options {
  /** Where `fsmount serve` is. */
  url?: string | undefined;
  /** The workspace's name. It is never a template. */
  namespace?: string | undefined;
  /** A bearer token, or a function that is asked for one before each request. */
  token?: Token | undefined;
  /** How long one call may take, with its upload or download. Default: 120,000. */
  timeoutMs?: number | undefined;
}

export type Kind = "file" | "dir" | "symlink" | "other";

export interface FileInfo {
  size: number;
  kind: Kind;
  /** Milliseconds since 1970. */
  mtime: number;
  /** The permission bits. */
  mode: number;
  /** Changes with the content, and never repeats for a path. A `dir:` database has none. */
  version: number | null;
}

interface Listed {
  /** Only where the path is not UTF-8: all of its bytes, to pass to other calls. */
  rawPath?: Uint8Array;
}

export interface DirEntry extends Listed {
  name: string;
  kind: Kind;
}

export interface GlobHit extends Listed {
  path: string;
  size: number;
  mtime: number;
}

export interface Usage {
  bytes: number;
  files: number;
  maxBytes: number;
  maxFileBytes: number;
  maxFiles: number;
}

/** A file as the server describes it. */
type Described = DirEntry & GlobHit & { escapedPath?: string };

const keepingBOM = new TextDecoder("utf-8", { ignoreBOM: true });
const longestTimer = 2 ** 31 - 1;

/** One workspace. Each call is atomic, and a change is in the database when its promise resolves. */
export class Fs {
  readonly #transport: Transport | undefined;

  /** Sends nothing. Without a URL, a namespace or a token, no workspace is attached. */
  constructor({ url, namespace, token, timeoutMs = 120_000 }: Options = {}) {
    if (url && namespace && token) {
      this.#transport = new Transport(url, namespace, token, Math.min(timeoutMs, longestTimer));
    }
  }

  /** Whether a workspace is attached. It does not ask the server, and never throws. */
  available(): boolean {
    return this.#transport !== undefined;
  }

  /** The workspace's name, or null if none is attached. */
  workspace(): string | null {
    return this.#transport?.namespace ?? null;
  }

  /** What the workspace holds and may hold, or null if none is attached. */
  async usage(): Promise<Usage | null> {
    if (!this.#transport) return null;
    const usage = await this.#transport.json<Usage>("usage", { missingOk: true });
    const { bytes, files, maxBytes, maxFileBytes, maxFiles } = usage;
    return { bytes, files, maxBytes, maxFileBytes, maxFiles };
  }

  /** Resolves once all that was written through a live mount is in the database, as this client's writes are. */
  async flush(): Promise<void> {
    await this.#server.bytes("POST", "flush");
  }

  async read(path: Path): Promise<Uint8Array> {
    return await this.#server.bytes("GET", `files/${segment(path)}`);
  }

  async readText(path: Path): Promise<string> {
    return this.decode(await this.read(path));
  }

  /** Parses a file, which may start with a byte order mark. */
  async readJSON<T = unknown>(path: Path): Promise<T> {
    const text = await this.readText(path);
    return this.#asJSON(path, () => JSON.parse(text.replace(/^\uFEFF/, "")) as T);
  }

  /** Turns UTF-8 into text. A byte order mark and CRs stay, and invalid bytes become U+FFFD. */
  decode(bytes: Uint8Array): string {
    return keepingBOM.decode(bytes);
  }

  /** Makes the file hold `data`, and makes its folders. */
  async write(path: Path, data: Uint8Array | string): Promise<void> {
    await this.#server.bytes("PUT", `files/${segment(path)}`, {}, content(data));
  }

  async writeText(path: Path, text: string): Promise<void> {
    await this.write(path, text);
  }

  /** Writes a value with an indent of two spaces, and a final LF. */
  async writeJSON(path: Path, value: unknown): Promise<void> {
    const text = this.#asJSON(path, () => {
      const json = JSON.stringify(value, null, 2) as string | undefined;
      if (json === undefined) throw new TypeError(`JSON cannot hold a value of type ${typeof value}`);
      return json;
    });
    await this.write(path, text + "\n");
  }

  /** Adds to the end of a file, which it makes if need be. */
  async append(path: Path, data: Uint8Array | string): Promise<void> {
    await this.#server.bytes("POST", "append", { path }, content(data));
  }

  /** Appends a line, with an LF unless it ends in one. */
  async appendLine(path: Path, line: string): Promise<void> {
    await this.#server.bytes("POST", "append", { path, line: true }, content(line));
  }

  async exists(path: Path): Promise<boolean> {
    return (await this.#server.json<{ exists: boolean }>("exists", { path })).exists;
  }

  /** Describes a path itself, even if it is a symbolic link. */
  async stat(path: Path): Promise<FileInfo> {
    const { size, kind, mtime, mode, version } = await this.#server.json<FileInfo>("stat", { path });
    return { size, kind, mtime, mode, version };
  }

  /** What is in a folder, by name. */
  async list(path: Path = ""): Promise<DirEntry[]> {
    // A workspace that has not been written to yet has an empty root, but any other missing folder is an error.
    const missingOk = typeof path === "string" && /^\.?\/*$/.test(path);
    const entries = await this.#server.json<Described[]>("list", { path, missingOk });
    return entries.map(({ name, kind, escapedPath }) => ({ name, kind, ...listed(escapedPath) }));
  }

  /** The files that match a pattern written as in .gitignore, in path order. */
  async glob(pattern: string): Promise<GlobHit[]> {
    const hits = await this.#server.json<Described[]>("glob", { pattern, missingOk: true });
    return hits.map(({ path, size, mtime, escapedPath }) => ({ path, size, mtime, ...listed(escapedPath) }));
  }

  /** Makes a folder and those above it. It is fine if one is there. */
  async mkdir(path: Path): Promise<void> {
    await this.#server.bytes("POST", "mkdir", { path });
  }

  /** Removes a file, or with `recursive` a folder and all that it holds. */
  async remove(path: Path, { recursive = false }: { recursive?: boolean } = {}): Promise<void> {
    await this.#server.bytes("DELETE", `files/${segment(path)}`, { recursive });
  }

  get #server(): Transport {
    if (this.#transport) return this.#transport;
    throw new NoWorkspace("no_workspace", "no workspace is attached: give Fs a url, a namespace and a token");
  }

  #asJSON<T>(path: Path, convert: () => T): T {
    try {
      return convert();
    } catch (cause) {
      const name = JSON.stringify(typeof path === "string" ? path : this.decode(path));
      throw new FsError("bad_json", `${name}: bad JSON: ${String(cause)}`, { cause });
    }
  }
}

function listed(escapedPath: string | undefined): Listed {
  return escapedPath === undefined ? {} : { rawPath: unescape(escapedPath) };
}

/** fetch would send undefined as an empty file, and an object as "[object Object]". */
function content(data: Body): Body {
  if (typeof data === "string" || ArrayBuffer.isView(data)) return data;
  throw new TypeError("a file's content must be a string or a Uint8Array");
}
