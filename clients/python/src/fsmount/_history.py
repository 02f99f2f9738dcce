"""Snapshots, differences, forks and archives. A REF is a snapshot's name, a time, or an @number from `log`."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, BinaryIO, Literal

from ._handle import Handle, Self, threaded
from ._names import plain_name
from ._results import Difference, LogEntry, Snapshot
from ._watch import Watch
from .errors import InvalidArgumentError


class History(Handle):
    def snapshot(self, name: str, *, at: str | None = None) -> None:
        """Names the present, or an earlier REF."""
        self._call("POST", "snapshots", {"snapshot": name, "at": at})

    def snapshots(self) -> list[Snapshot]:
        return [
            Snapshot(s["name"], _time(s["time"]), s["files"], s["bytes"]) for s in self._call("GET", "snapshots", {})
        ]

    def delete_snapshot(self, name: str) -> None:
        """Needs a token with admin access."""
        self._call("DELETE", "snapshots", {"snapshot": name})

    def diff(self, ref: str, to: str | None = None) -> list[Difference]:
        """Lists what changed from a REF to another, or to the present."""
        return _differences(self._call("GET", "diff", {"from": ref, "to": to}))

    def patch(self, ref: str, to: str | None = None) -> str:
        """The same as a patch for `git apply`. Encoding it with errors="surrogateescape" gives its exact bytes."""
        return self._bytes("patch", {"from": ref, "to": to}).decode(errors="surrogateescape")

    def log(self, path: str | None = None, limit: int = 100) -> list[LogEntry]:
        """Lists the retained moments, or those that changed a path, newest first. A limit of 0 is none."""
        return [
            LogEntry(e["ref"], _time(e["time"]), e["writer"], e["label"], e["snapshots"], _differences(e["changes"]))
            for e in self._call("GET", "log", {"path": path, "limit": limit})
        ]

    def restore(self, ref: str, paths: Sequence[str] | None = None) -> str:
        """Puts everything, or some paths, back as they were. Returns the REF that undoes it."""
        if paths is not None:
            paths = [paths] if isinstance(paths, str) else list(paths)
            if not paths:
                raise InvalidArgumentError("no paths to restore: leave the argument out to restore everything")
        return str(self._call("POST", "restore", {"ref": ref, "path": paths})["undo"])

    def fork(self: Self, namespace: str, *, at: str | None = None) -> Self:
        """Makes an independent copy, and returns its handle. The token must cover both names."""
        self._call("POST", "fork", {"to": plain_name(namespace), "at": at})
        return self._on(namespace)

    def archive(self, out: BinaryIO, format: Literal["tar", "tar.gz", "zip"] = "tar", *, at: str | None = None) -> int:
        """Streams one moment of the whole namespace into `out`. Returns the archive's size."""
        return self._copy("archive", {"format": format, "at": at}, out)

    def watch(self, since: int | None = None) -> Watch:
        """Starts to follow the changes after a cursor, or from now. A cursor of 0 first reports all that exists."""
        return Watch(lambda cursor: self._open("GET", "watch", {"since": cursor}), since)

    asnapshot = threaded(snapshot)
    asnapshots = threaded(snapshots)
    adelete_snapshot = threaded(delete_snapshot)
    adiff = threaded(diff)
    apatch = threaded(patch)
    alog = threaded(log)
    arestore = threaded(restore)
    afork = threaded(fork)
    aarchive = threaded(archive)
    awatch = threaded(watch)


def _differences(listed: list[dict[str, Any]]) -> list[Difference]:
    return [Difference(d["change"], d["path"], d["kind"], d.get("from")) for d in listed]


def _time(text: str) -> datetime:
    # Python 3.10 reads neither a Z nor a fraction of any length.
    text = re.sub(r"\.\d+", lambda fraction: fraction[0][:7].ljust(7, "0"), text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
