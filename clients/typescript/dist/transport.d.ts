/** Text, or bytes for a name that is not UTF-8. */
export type Path = string | Uint8Array;
export type Token = string | ((namespace: string) => string | Promise<string>);
export type Query = Record<string, Path | boolean>;
export type Body = string | Uint8Array;
/** Escapes a value as one segment of a URL, or one value of its query. */
export declare function escape(value: Path): string;
export declare function unescape(escaped: string): Uint8Array;
/** Like escape, behind a slash: otherwise fetch would fold a `.` or a `..`, even an escaped one. */
export declare function segment(value: Path): string;
/** The requests for one namespace. None is ever sent twice. */
export declare class Transport {
    #private;
    readonly namespace: string;
    constructor(url: string, namespace: string, token: Token, timeoutMs: number);
    /** Returns the body of a successful reply, or throws the server's refusal. */
    bytes(method: string, route: string, query?: Query, body?: Body): Promise<Uint8Array>;
    json<T>(route: string, query: Query): Promise<T>;
}
