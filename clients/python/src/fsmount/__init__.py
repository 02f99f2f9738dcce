"""Client for the workspaces that `fsmount serve` offers over HTTP."""

from ._files import Files
from ._history import History
from ._results import (
    Change,
    ContainsResult,
    Difference,
    FileMeta,
    Limits,
    LogEntry,
    NamespaceUsage,
    SearchMatch,
    Snapshot,
)
from ._tokens import make_token
from ._watch import Watch
from .errors import (
    AccessError,
    AlreadyExistsError,
    FileSystemError,
    InvalidArgumentError,
    InvalidPathError,
    NotFoundError,
    QuotaExceededError,
    TransportError,
    UnavailableError,
    UnsupportedOperationError,
    VersionConflictError,
)

__all__ = [
    "AccessError",
    "AlreadyExistsError",
    "Change",
    "ContainsResult",
    "Difference",
    "FileMeta",
    "FileSystem",
    "FileSystemError",
    "InvalidArgumentError",
    "InvalidPathError",
    "Limits",
    "LogEntry",
    "NamespaceUsage",
    "NotFoundError",
    "QuotaExceededError",
    "SearchMatch",
    "Snapshot",
    "TransportError",
    "UnavailableError",
    "UnsupportedOperationError",
    "VersionConflictError",
    "Watch",
    "make_token",
]


class FileSystem(Files, History):
    """One namespace, or a template for many, on one server. Any number of threads may share it.

    Each method that calls the server has an async equivalent, whose name starts with `a`.
    """
