"""What a call can raise. Where Agno has an error of the same kind, the name or the base class is Agno's."""

from typing import Any


class FileSystemError(Exception):
    """Any refusal or failure. `code` is the server's name for it, or None if it is not the server's."""

    code: str | None = None


class InvalidPathError(FileSystemError):
    """A path, a namespace, a value for a template or a record is refused."""


class QuotaExceededError(FileSystemError):
    """The change would pass a limit, and was not made."""

    scope: str
    """`file` or `namespace` for bytes, and `files` for the number of files."""
    current: int
    """The size that the file would have had, or what the namespace holds now."""
    limit: int
    need: int
    """What the change would have reached, at least."""


class VersionConflictError(FileSystemError):
    """The file is not at the expected version. `actual` is None if it does not exist."""

    expected: int
    actual: int | None


class UnsupportedOperationError(FileSystemError):
    """The server's database has no versions or history."""


class NotFoundError(FileSystemError, FileNotFoundError):
    """A file, a snapshot, a moment or the namespace does not exist."""


class AlreadyExistsError(FileSystemError, FileExistsError):
    """The path or the name is taken."""


class InvalidArgumentError(FileSystemError, ValueError):
    """A line range, a REF or another argument is refused."""


class AccessError(FileSystemError, PermissionError):
    """The token is missing, wrong or expired, or does not allow this."""


class UnavailableError(FileSystemError):
    """The server is busy or stopping, or cannot reach its database."""


class TransportError(UnavailableError):
    """No complete answer came. A change that was sent may or may not have been made."""


_BY_CODE: dict[str, type[FileSystemError]] = {
    code: kind
    for kind, codes in {
        InvalidPathError: "bad_name bad_path bad_record",
        InvalidArgumentError: "bad_request bad_ref bad_range bad_pattern too_large",
        AccessError: "unauthorized token_expired forbidden too_many_snapshots",
        NotFoundError: "not_found namespace_not_found gone",
        AlreadyExistsError: "exists",
        VersionConflictError: "version_conflict",
        QuotaExceededError: "quota_exceeded",
        UnsupportedOperationError: "unsupported",
        UnavailableError: "busy unavailable",
    }.items()
    for code in codes.split()
}
_SCOPES = {"max-file-bytes": "file", "max-bytes": "namespace", "max-files": "files"}


def _from_json(report: dict[str, Any]) -> FileSystemError:
    error = _BY_CODE.get(report["code"], FileSystemError)(report["message"])
    error.code = report["code"]
    if isinstance(error, QuotaExceededError):
        error.scope, error.limit = _SCOPES[report["limit"]], report["max"]
        error.current = error.need = report["need"]
    elif isinstance(error, VersionConflictError):
        error.expected, error.actual = report.get("expected", 0), report.get("actual") or None
    return error
