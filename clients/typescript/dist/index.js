/** Client for the workspaces that `fsmount serve` offers over HTTP. */
import { FsError, NoWorkspace } from "./errors.js";
import { segment, Transport, unescape } from "./transport.js";
export { FsError, NoWorkspace, QuotaExceeded, WorkspaceLost } from "./errors.js";
const keepingBOM = new TextDecoder("utf-8", { ignoreBOM: true });
const longestTimer = 2 ** 31 - 1;
/** One workspace. Each call is atomic, and a change is in the database when its promise resolves. */
export class Fs {
    #transport;
    /** Sends nothing. Without a URL, a namespace or a token, no workspace is attached. */
    constructor({ url, namespace, token, timeoutMs = 120_000 } = {}) {
        if (url && namespace && token) {
            this.#transport = new Transport(url, namespace, token, Math.min(timeoutMs, longestTimer));
        }
    }
    /** Whether a workspace is attached. It does not ask the server, and never throws. */
    available() {
        return this.#transport !== undefined;
    }
    /** The workspace's name, or null if none is attached. */
    workspace() {
        return this.#transport?.namespace ?? null;
    }
    /** What the workspace holds and may hold, or null if none is attached. */
    async usage() {
        if (!this.#transport)
            return null;
        const usage = await this.#transport.json("usage", { missingOk: true });
        const { bytes, files, maxBytes, maxFileBytes, maxFiles } = usage;
        return { bytes, files, maxBytes, maxFileBytes, maxFiles };
    }
    /** Resolves once all that was written through a live mount is in the database, as this client's writes are. */
    async flush() {
        await this.#server.bytes("POST", "flush");
    }
    async read(path) {
        return await this.#server.bytes("GET", `files/${segment(path)}`);
    }
    async readText(path) {
        return this.decode(await this.read(path));
    }
    /** Parses a file, which may start with a byte order mark. */
    async readJSON(path) {
        const text = await this.readText(path);
        return this.#asJSON(path, () => JSON.parse(text.replace(/^\uFEFF/, "")));
    }
    /** Turns UTF-8 into text. A byte order mark and CRs stay, and invalid bytes become U+FFFD. */
    decode(bytes) {
        return keepingBOM.decode(bytes);
    }
    /** Makes the file hold `data`, and makes its folders. */
    async write(path, data) {
        await this.#server.bytes("PUT", `files/${segment(path)}`, {}, content(data));
    }
    async writeText(path, text) {
        await this.write(path, text);
    }
    /** Writes a value with an indent of two spaces, and a final LF. */
    async writeJSON(path, value) {
        const text = this.#asJSON(path, () => {
            const json = JSON.stringify(value, null, 2);
            if (json === undefined)
                throw new TypeError(`JSON cannot hold a value of type ${typeof value}`);
            return json;
        });
        await this.write(path, text + "\n");
    }
    /** Adds to the end of a file, which it makes if need be. */
    async append(path, data) {
        await this.#server.bytes("POST", "append", { path }, content(data));
    }
    /** Appends a line, with an LF unless it ends in one. */
    async appendLine(path, line) {
        await this.#server.bytes("POST", "append", { path, line: true }, content(line));
    }
    async exists(path) {
        return (await this.#server.json("exists", { path })).exists;
    }
    /** Describes a path itself, even if it is a symbolic link. */
    async stat(path) {
        const { size, kind, mtime, mode, version } = await this.#server.json("stat", { path });
        return { size, kind, mtime, mode, version };
    }
    /** What is in a folder, by name. */
    async list(path = "") {
        // A workspace that has not been written to yet has an empty root, but any other missing folder is an error.
        const missingOk = typeof path === "string" && /^\.?\/*$/.test(path);
        const entries = await this.#server.json("list", { path, missingOk });
        return entries.map(({ name, kind, escapedPath }) => ({ name, kind, ...listed(escapedPath) }));
    }
    /** The files that match a pattern written as in .gitignore, in path order. */
    async glob(pattern) {
        const hits = await this.#server.json("glob", { pattern, missingOk: true });
        return hits.map(({ path, size, mtime, escapedPath }) => ({ path, size, mtime, ...listed(escapedPath) }));
    }
    /** Makes a folder and those above it. It is fine if one is there. */
    async mkdir(path) {
        await this.#server.bytes("POST", "mkdir", { path });
    }
    /** Removes a file, or with `recursive` a folder and all that it holds. */
    async remove(path, { recursive = false } = {}) {
        await this.#server.bytes("DELETE", `files/${segment(path)}`, { recursive });
    }
    get #server() {
        if (this.#transport)
            return this.#transport;
        throw new NoWorkspace("no_workspace", "no workspace is attached: give Fs a url, a namespace and a token");
    }
    #asJSON(path, convert) {
        try {
            return convert();
        }
        catch (cause) {
            const name = JSON.stringify(typeof path === "string" ? path : this.decode(path));
            throw new FsError("bad_json", `${name}: bad JSON: ${String(cause)}`, { cause });
        }
    }
}
function listed(escapedPath) {
    return escapedPath === undefined ? {} : { rawPath: unescape(escapedPath) };
}
/** fetch would send undefined as an empty file, and an object as "[object Object]". */
function content(data) {
    if (typeof data === "string" || ArrayBuffer.isView(data))
        return data;
    throw new TypeError("a file's content must be a string or a Uint8Array");
}
