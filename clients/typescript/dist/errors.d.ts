/** Any refusal or failure. */
export declare class FsError extends Error {
    readonly code: string;
    name: string;
    /**
     * @param code The server's name for it, such as `not_found`; or `bad_json`, `bad_reply`, or `unreachable`, after
     * which a change that was sent may or may not have been made.
     */
    constructor(code: string, message: string, options?: ErrorOptions);
}
/** No server, token or namespace was given. */
export declare class NoWorkspace extends FsError {
    name: string;
}
/** The workspace is no longer this program's: its token has expired, or another has taken it. Do not retry. */
export declare class WorkspaceLost extends FsError {
    name: string;
}
export type Limit = "max-bytes" | "max-file-bytes" | "max-files";
/** The change would pass a limit, and was not made. */
export declare class QuotaExceeded extends FsError {
    readonly limit: Limit;
    readonly need: number;
    readonly max: number;
    name: string;
    /** @param need What the change would have reached, at least. */
    constructor(message: string, limit: Limit, need: number, max: number);
}
/** A refusal as the server sends it. The last three come with `quota_exceeded`. */
export interface Report {
    code: string;
    message: string;
    limit: Limit;
    need: number;
    max: number;
}
export declare function fromReport({ code, message, limit, need, max }: Report): FsError;
