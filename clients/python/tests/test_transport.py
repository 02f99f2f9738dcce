"""Failures that a healthy server does not produce, from one that follows a script."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import Case

from fsmount import FileSystem, FileSystemError, TransportError, UnavailableError

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
HANG_UP, SILENCE = b"", None


class Transport(Case):
    def serve(self, *replies, timeout=30):
        """Returns a client, and a list that gets the method and the client's port of each request."""
        script, seen = iter(replies), []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.rfile.read(int(self.headers["Content-Length"] or 0))
                seen.append((self.command, self.client_address[1]))
                if (reply := next(script)) is not SILENCE:
                    self.wfile.write(reply)
                    self.close_connection = reply != OK

            do_POST = do_GET

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        fs = FileSystem(f"http://127.0.0.1:{server.server_port}", token="t0ken", timeout=timeout)
        self.addCleanup(fs.close)
        return fs, seen

    def test_one_connection_serves_every_namespace(self):
        fs, seen = self.serve(OK, OK)
        self.assertEqual((fs.read("a"), fs.resolve(user_id="u").read("a")), ("ok", "ok"))
        self.assertEqual(seen[0], seen[1])

    def test_only_a_read_is_repeated(self):
        fs, seen = self.serve(OK, HANG_UP, OK, HANG_UP)
        self.assertEqual((fs.read("a"), fs.read("a")), ("ok", "ok"))
        self.assertIn("may or may not", str(self.refused(TransportError, fs.append, "a", "once")))
        self.assertEqual([method for method, _ in seen], ["GET", "GET", "GET", "POST"])

    def test_a_short_body_is_an_error(self):
        for short in OK[:-1], b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n":
            fs, _ = self.serve(short, short)
            self.refused(TransportError, fs.read, "a")
            self.refused(TransportError, fs.download, "a", io.BytesIO())

    def test_timeout(self):
        fs, _ = self.serve(SILENCE, timeout=0.1)
        self.assertIn("timed out", str(self.refused(TransportError, fs.read, "a")))

    def test_a_proxys_answer_is_not_taken_for_the_servers(self):
        for status, kind in (b"404", FileSystemError), (b"307", FileSystemError), (b"502", UnavailableError):
            fs, _ = self.serve(b"HTTP/1.1 %b X\r\nLocation: /\r\nContent-Length: 5\r\n\r\nt0ken" % status)
            self.assertNotIn("t0ken", str(self.refused(kind, fs.read, "a")))
