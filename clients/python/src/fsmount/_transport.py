"""HTTP on kept-alive connections, shared by any number of threads."""

import http.client
import os
import selectors
import socket
import ssl
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from .errors import TransportError

Body = bytes | Iterable[bytes] | None
CHUNK_BYTES = 256 * 1024
_MAX_IDLE_CONNECTIONS = 32
# Well under the idle timeouts of the server and of common proxies, so that they do not close what we are about to use.
_MAX_IDLE_SECONDS = 20


class _Idle(NamedTuple):
    connection: http.client.HTTPConnection
    since: float
    pid: int

    def is_usable(self) -> bool:
        if self.pid != os.getpid() or time.monotonic() - self.since > _MAX_IDLE_SECONDS:
            return False
        # An idle connection is readable only once the server has closed it.
        return not _is_readable(self.connection.sock)


class Transport:
    """The connections to one server. It follows no redirect, which would take the token elsewhere."""

    def __init__(self, url: str, timeout: float | None, ssl_context: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in url or parts.query or parts.fragment:
            raise ValueError("the server's URL must look like http://HOST:PORT or https://HOST/PREFIX")
        self.url = url.rstrip("/")
        self._host = parts.hostname
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._prefix = parts.path.rstrip("/")
        self._timeout = timeout
        self._tls = (ssl_context or ssl.create_default_context()) if parts.scheme == "https" else None
        self._idle: deque[_Idle] = deque()  # its appends and pops are atomic
        weakref.finalize(self, _close_all, self._idle)

    def request(self, method: str, target: str, headers: Mapping[str, str], body: Body) -> "Reply":
        """Sends a request. Only a GET is sent twice, and only if a kept connection turns out to be dead."""
        if kept := self._take_idle():
            try:
                return self._exchange(kept, method, target, headers, body)
            except TransportError as error:
                if method != "GET" or not isinstance(error.__cause__, ConnectionError):
                    raise
        return self._exchange(self._connect(), method, target, headers, body)

    def close(self) -> None:
        _close_all(self._idle)

    def keep(self, connection: http.client.HTTPConnection) -> None:
        if connection.sock is not None and len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append(_Idle(connection, time.monotonic(), os.getpid()))
        else:
            connection.close()

    @contextmanager
    def explaining(self, consequence: str = "") -> Iterator[None]:
        """Turns a failure of the network into a TransportError."""
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            raise TransportError(f"no complete answer from {self.url}: {error!r}{consequence}") from error

    def _take_idle(self) -> http.client.HTTPConnection | None:
        with suppress(IndexError):
            while not (idle := self._idle.pop()).is_usable():
                idle.connection.close()
            return idle.connection
        return None

    def _connect(self) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=self._timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=self._timeout)
        )
        with self.explaining("; check the URL, and that `fsmount serve` is running"):
            connection.connect()
        return connection

    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, target: str, headers: Mapping[str, str], body: Body
    ) -> "Reply":
        consequence = "" if method == "GET" else "; the change may or may not have been made"
        sock = connection.sock
        try:
            connection.putrequest(method, self._prefix + target)
            for name, value in headers.items():
                connection.putheader(name, value)
            if isinstance(body, bytes):
                connection.putheader("Content-Length", str(len(body)))
            elif body is not None:
                connection.putheader("Transfer-Encoding", "chunked")
            with self.explaining():
                connection.endheaders()
            sent_all = all(self._send(sock, piece, first=n == 0) for n, piece in enumerate(_frame(body)))
            with self.explaining(consequence):
                return Reply(self, connection, sock, connection.getresponse(), reusable=sent_all)
        except BaseException:
            connection.close()  # the server discards an upload that is cut off
            raise

    def _send(self, sock: socket.socket, piece: bytes | memoryview, first: bool) -> bool:
        with self.explaining():
            # An answer this early is a refusal. Under TLS, though, a session ticket would look the same.
            if not first and not self._tls and _is_readable(sock):
                return False
            try:
                sock.sendall(piece)
            except (ConnectionError, ssl.SSLEOFError):
                return False  # a server that refuses an upload stops reading it, and its answer says why
        return True


class Reply:
    """An answer whose body is still to be read. Closing it frees the connection."""

    def __init__(
        self,
        transport: Transport,
        connection: http.client.HTTPConnection,
        sock: socket.socket,
        response: http.client.HTTPResponse,
        reusable: bool,
    ) -> None:
        self.status = response.status
        self._transport = transport
        self._connection = connection
        self._socket = sock
        self._response = response
        self.reusable = reusable
        self._complete = False

    def read(self) -> bytes:
        with self._transport.explaining():
            data = self._response.read()
        self._complete = True
        return data

    def chunks(self) -> Iterator[bytes]:
        """Yields the body as it arrives, and fails if it is cut short."""
        with self._transport.explaining():
            while chunk := self._response.read1(CHUNK_BYTES):
                yield chunk
            if self._response.length:  # read1 takes an early end for the end
                raise http.client.IncompleteRead(b"", self._response.length)
        self._complete = True

    def interrupt(self) -> None:
        """Ends a read that another thread is waiting in. The connection must not be reusable."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._response.close()
        if self._complete and self.reusable:
            self._transport.keep(self._connection)
        else:
            self._connection.close()


def _frame(body: Body) -> Iterator[bytes | memoryview]:
    if isinstance(body, bytes):
        # In pieces, since the timeout covers the whole of one sendall.
        for start in range(0, len(body), CHUNK_BYTES):
            yield memoryview(body)[start : start + CHUNK_BYTES]
    elif body is not None:
        for chunk in body:
            if size := memoryview(chunk).nbytes:  # an empty chunk would end the body
                yield b"%x\r\n%b\r\n" % (size, chunk)
        yield b"0\r\n\r\n"


def _is_readable(sock: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _close_all(idle: deque[_Idle]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().connection.close()
