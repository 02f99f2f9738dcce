"""Changes as they are committed, from server-sent events."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._results import Change
from ._transport import Reply
from .errors import FileSystemError, TransportError, UnavailableError, _from_json

_RECONNECT_DELAYS = (0.1, 0.5, 1, 2, 4, 8, 15)


class Watch:
    """Iterate over it with `for` or `async for`, and close it, from any thread, to stop.

    If the connection ends it connects again from its cursor, with a new token, for about 30 seconds.
    """

    cursor: int
    """Where another watch would go on from."""

    def __init__(self, open_at: Callable[[int | None], Reply], since: int | None) -> None:
        self._open_at = open_at
        self._closed = threading.Event()
        self._reading = threading.Lock()
        # A thread of its own: waiting in the loop's default executor would starve other calls.
        self._executor = ThreadPoolExecutor(1)
        self._connect(since)

    def __iter__(self) -> "Watch":
        return self

    def __next__(self) -> Change:
        if change := self._next():
            return change
        raise StopIteration

    def __aiter__(self) -> "Watch":
        return self

    async def __anext__(self) -> Change:
        try:
            if not self._closed.is_set() and (change := await asyncio.wrap_future(self._executor.submit(self._next))):
                return change
        except asyncio.CancelledError:
            self.close()
            raise
        raise StopAsyncIteration

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._reply.interrupt()
        self._executor.shutdown(wait=False)
        if self._reading.acquire(blocking=False):  # otherwise the reader closes it as it leaves
            self._reply.close()
            self._reading.release()

    def _next(self) -> Change | None:
        with self._reading:
            try:
                while not self._closed.is_set():
                    try:
                        return self._read_change()
                    except FileSystemError as error:
                        self._reply.close()
                        if not isinstance(error, UnavailableError) and error.code != "token_expired":
                            raise
                    self._reconnect()
            except BaseException:
                self._closed.set()
                raise
            finally:
                if self._closed.is_set():
                    self._reply.close()
        return None

    def _read_change(self) -> Change:
        c = self._read("change")
        self.cursor = c["cursor"]
        return Change(c["cursor"], c["op"], c["path"], c["kind"], c["size"], c["version"] or None)

    def _read(self, wanted: str) -> Any:
        for event, data in self._events:
            if event == "failure":
                raise _from_json(data)
            if event == wanted:
                return data
        raise TransportError("the server ended the stream of changes")

    def _connect(self, since: int | None) -> None:
        self._reply = self._open_at(since)
        self._reply.reusable = False  # close may interrupt it at any time
        self._events = _events(self._reply.chunks())
        try:
            self.cursor = self._read("ready")["cursor"]
        except BaseException:
            self._reply.close()
            raise

    def _reconnect(self) -> None:
        for delay in _RECONNECT_DELAYS:
            if self._closed.wait(delay):
                return
            try:
                self._connect(self.cursor)
                return
            except UnavailableError:
                if delay == _RECONNECT_DELAYS[-1]:
                    raise


def _events(chunks: Iterator[bytes]) -> Iterator[tuple[str, Any]]:
    rest = b""
    for chunk in chunks:
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.partition(b":")[::2] for line in block.split(b"\n"))
            if b"data" in fields:
                yield fields.get(b"event", b"").strip().decode(), json.loads(fields[b"data"])
