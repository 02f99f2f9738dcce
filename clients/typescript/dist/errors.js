/** Any refusal or failure. */
export class FsError extends Error {
    code;
    name = "FsError";
    /**
     * @param code The server's name for it, such as `not_found`; or `bad_json`, `bad_reply`, or `unreachable`, after
     * which a change that was sent may or may not have been made.
     */
    constructor(code, message, options) {
        super(message, options);
        this.code = code;
    }
}
/** No server, token or namespace was given. */
export class NoWorkspace extends FsError {
    name = "NoWorkspace";
}
/** The workspace is no longer this program's: its token has expired, or another has taken it. Do not retry. */
export class WorkspaceLost extends FsError {
    name = "WorkspaceLost";
}
/** The change would pass a limit, and was not made. */
export class QuotaExceeded extends FsError {
    limit;
    need;
    max;
    name = "QuotaExceeded";
    /** @param need What the change would have reached, at least. */
    constructor(message, limit, need, max) {
        super("quota_exceeded", message);
        this.limit = limit;
        this.need = need;
        this.max = max;
    }
}
export function fromReport({ code, message, limit, need, max }) {
    switch (code) {
        case "quota_exceeded":
            return new QuotaExceeded(message, limit, need, max);
        case "token_expired":
        case "workspace_lost":
            return new WorkspaceLost(code, message);
        default:
            return new FsError(code, message);
    }
}
