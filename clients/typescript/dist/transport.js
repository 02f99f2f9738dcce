import { FsError, fromReport } from "./errors.js";
/** Escapes a value as one segment of a URL, or one value of its query. */
export function escape(value) {
    if (value instanceof Uint8Array) {
        return Array.from(value, (byte) => "%" + byte.toString(16).padStart(2, "0")).join("");
    }
    // encodeURIComponent would take undefined for a name, and cannot spell half a character.
    if (typeof value !== "string" || /\p{Surrogate}/u.test(value)) {
        throw new FsError("bad_path", "a name, path or pattern must be well-formed text, or a Uint8Array");
    }
    return encodeURIComponent(value);
}
export function unescape(escaped) {
    return Uint8Array.from(escaped.match(/%..|./g) ?? [], (part) => part.length === 1 ? part.charCodeAt(0) : parseInt(part.slice(1), 16));
}
/** Like escape, behind a slash: otherwise fetch would fold a `.` or a `..`, even an escaped one. */
export function segment(value) {
    return "%2F" + escape(value).replace(/^%2F/i, "");
}
/** The requests for one namespace. None is ever sent twice. */
export class Transport {
    namespace;
    #url;
    #token;
    #timeoutMs;
    constructor(url, namespace, token, timeoutMs) {
        this.namespace = namespace;
        if (!/^https?:\/\/[^/@?#][^@?#]*$/i.test(url)) {
            throw new TypeError("the server's URL must look like http://HOST:PORT or https://HOST/PREFIX");
        }
        this.#url = url.replace(/\/+$/, "");
        this.#token = token;
        this.#timeoutMs = timeoutMs;
    }
    /** Returns the body of a successful reply, or throws the server's refusal. */
    async bytes(method, route, query = {}, body) {
        const search = Object.entries(query)
            .map(([key, value]) => `${key}=${typeof value === "boolean" ? String(value) : escape(value)}`)
            .join("&");
        const url = `${this.#url}/v1/namespaces/${segment(this.namespace)}/${route}${search && "?" + search}`;
        const [status, data] = await this.#exchange(url, {
            method,
            headers: { Authorization: await this.#bearer() },
            body: (body ?? null),
            // A redirect would send the body again, and a browser's cache could answer with an old file.
            redirect: "error",
            cache: "no-store",
        });
        if (status >= 200 && status < 300)
            return data;
        const report = this.#parse(status, data);
        throw typeof report?.code === "string" ? fromReport(report) : this.#stranger(status);
    }
    async json(route, query) {
        return this.#parse(200, await this.bytes("GET", route, query));
    }
    async #exchange(url, request) {
        const abort = new AbortController();
        const timer = setTimeout(() => {
            abort.abort();
        }, this.#timeoutMs);
        try {
            const response = await fetch(url, { ...request, signal: abort.signal });
            return [response.status, new Uint8Array(await response.arrayBuffer())];
        }
        catch (cause) {
            const when = abort.signal.aborted ? ` within ${String(this.#timeoutMs)} ms` : "";
            const consequence = request.method === "GET" ? "" : "; the change may or may not have been made";
            throw new FsError("unreachable", `no complete answer from ${this.#url}${when}${consequence}`, { cause });
        }
        finally {
            clearTimeout(timer);
        }
    }
    async #bearer() {
        const token = typeof this.#token === "string" ? this.#token : await this.#token(this.namespace);
        // fetch would quote a malformed header in its error.
        if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
            throw new FsError("unauthorized", "the token is empty or malformed: get one from `fsmount token`");
        }
        return `Bearer ${token.trim()}`;
    }
    #parse(status, data) {
        try {
            return JSON.parse(new TextDecoder().decode(data));
        }
        catch {
            throw this.#stranger(status);
        }
    }
    #stranger(status) {
        // The body is left out: a proxy's error page may echo the request's headers.
        const message = `${this.#url} answered ${String(status)}, but not as fsmount does: check the URL and proxy`;
        return new FsError("bad_reply", message);
    }
}
