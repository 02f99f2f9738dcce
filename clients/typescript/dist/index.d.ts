/** Client for the workspaces that `fsmount serve` offers over HTTP. */
import { type Path, type Token } from "./transport.js";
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
/** One workspace. Each call is atomic, and a change is in the database when its promise resolves. */
export declare class Fs {
    #private;
    /** Sends nothing. Without a URL, a namespace or a token, no workspace is attached. */
    constructor({ url, namespace, token, timeoutMs }?: Options);
    /** Whether a workspace is attached. It does not ask the server, and never throws. */
    available(): boolean;
    /** The workspace's name, or null if none is attached. */
    workspace(): string | null;
    /** What the workspace holds and may hold, or null if none is attached. */
    usage(): Promise<Usage | null>;
    /** Resolves once all that was written through a live mount is in the database, as this client's writes are. */
    flush(): Promise<void>;
    read(path: Path): Promise<Uint8Array>;
    readText(path: Path): Promise<string>;
    /** Parses a file, which may start with a byte order mark. */
    readJSON<T = unknown>(path: Path): Promise<T>;
    /** Turns UTF-8 into text. A byte order mark and CRs stay, and invalid bytes become U+FFFD. */
    decode(bytes: Uint8Array): string;
    /** Makes the file hold `data`, and makes its folders. */
    write(path: Path, data: Uint8Array | string): Promise<void>;
    writeText(path: Path, text: string): Promise<void>;
    /** Writes a value with an indent of two spaces, and a final LF. */
    writeJSON(path: Path, value: unknown): Promise<void>;
    /** Adds to the end of a file, which it makes if need be. */
    append(path: Path, data: Uint8Array | string): Promise<void>;
    /** Appends a line, with an LF unless it ends in one. */
    appendLine(path: Path, line: string): Promise<void>;
    exists(path: Path): Promise<boolean>;
    /** Describes a path itself, even if it is a symbolic link. */
    stat(path: Path): Promise<FileInfo>;
    /** What is in a folder, by name. */
    list(path?: Path): Promise<DirEntry[]>;
    /** The files that match a pattern written as in .gitignore, in path order. */
    glob(pattern: string): Promise<GlobHit[]>;
    /** Makes a folder and those above it. It is fine if one is there. */
    mkdir(path: Path): Promise<void>;
    /** Removes a file, or with `recursive` a folder and all that it holds. */
    remove(path: Path, { recursive }?: {
        recursive?: boolean;
    }): Promise<void>;
}
