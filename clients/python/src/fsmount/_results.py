"""What calls return. The first four have Agno's names and fields."""

from dataclasses import dataclass
from datetime import datetime


@dataclass
class FileMeta:
    path: str
    size_bytes: int
    version: int | None = None
    updated_at: int | None = None
    """Seconds since 1970."""


@dataclass
class SearchMatch:
    path: str
    size_bytes: int
    snippet: str
    line: int
    match_count: int


@dataclass
class ContainsResult:
    found: list[str]
    missing: list[str]


@dataclass
class NamespaceUsage:
    file_count: int
    total_bytes: int


@dataclass
class Limits:
    max_bytes: int
    max_file_bytes: int
    max_files: int


@dataclass
class Snapshot:
    name: str
    time: datetime
    file_count: int
    total_bytes: int


@dataclass
class Difference:
    change: str
    """One of added, changed, removed and renamed."""
    path: str
    kind: str
    """One of file, dir, symlink and other."""
    renamed_from: str | None = None


@dataclass
class LogEntry:
    ref: str
    """The REF of the state after these changes."""
    time: datetime
    writer: str
    label: str
    snapshots: list[str]
    changes: list[Difference]


@dataclass
class Change:
    cursor: int
    """Watch again from here, and nothing is missed."""
    op: str
    """One of added, changed and removed."""
    path: str
    kind: str
    size_bytes: int
    version: int | None
