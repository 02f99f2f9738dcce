/** Any refusal or failure. */
export class FsError extends Error {
  override name = "FsError";

  /**
   * @param code The server's name for it, such as `not_found`; or `bad_json`, `bad_reply`, or `unreachable`, after
   * which a change that was sent may or may not have been made.
   */
  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** No server, token or namespace was given. */
export class NoWorkspace extends FsError {
  override name = "NoWorkspace";
}

/** The workspace is no longer this program's: its token has expired, or another has taken it. Do not retry. */
export class WorkspaceLost extends FsError {
  override name = "WorkspaceLost";
}

export type Limit = "max-bytes" | "max-file-bytes" | "max-files";

/** The change would pass a limit, and was not made. */
export class QuotaExceeded extends FsError {
  override name = "QuotaExceeded";

  /** @param need What the change would have reached, at least. */
  constructor(
    message: string,
    readonly limit: Limit,
    readonly need: number,
    readonly max: number,
  ) {
    super("quota_exceeded", message);
  }
}

/** A refusal as the server sends it. The last three come with `quota_exceeded`. */
export interface Report {
  code: string;
  message: string;
  limit: Limit;
  need: number;
  max: number;
}

export function fromReport({ code, message, limit, need, max }: Report): FsError {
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
