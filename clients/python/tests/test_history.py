import asyncio
import io
import threading
import time
import zipfile

from support import SECRET, URL, Case, connect

from fsmount import AccessError, Difference, FileSystem, make_token


class History(Case):
    def setUp(self):
        super().setUp()
        self.fs.write("a", "one\n")
        self.fs.write("b", "moves\n")
        self.fs.snapshot("turn #1?")
        self.fs.write("a", "two\n")
        self.fs.move("b", "c")

    def test_reading_the_past(self):
        (snapshot,) = self.fs.snapshots()
        self.assertEqual((snapshot.name, snapshot.file_count, snapshot.total_bytes), ("turn #1?", 2, 10))
        self.assertAlmostEqual(snapshot.time.timestamp(), time.time(), delta=120)
        changed, renamed = Difference("changed", "a", "file"), Difference("renamed", "c", "file", "b")
        self.assertEqual(self.fs.diff("turn #1?"), [changed, renamed])
        self.assertIn("-one\n+two\n", self.fs.patch("turn #1?"))
        (entry,) = self.fs.log("a", limit=1)
        self.assertEqual((entry.changes, self.fs.diff("turn #1?", entry.ref)), ([changed], [changed]))
        out = io.BytesIO()
        self.fs.download("a", out, at="turn #1?")
        self.assertEqual(out.getvalue(), b"one\n")
        self.refused(FileNotFoundError, self.fs.diff, "no such snapshot")

    def test_restore(self):
        self.refused(ValueError, self.fs.restore, "turn #1?", [])
        undo = self.fs.restore("turn #1?", ["a"])
        self.assertEqual((self.fs.read("a"), self.paths()), ("one\n", ["a", "c"]))
        self.fs.restore("turn #1?")
        self.assertEqual(self.paths(), ["a", "b"])
        self.fs.restore(undo)
        self.assertEqual((self.fs.read("a"), self.paths()), ("two\n", ["a", "c"]))

    def test_fork_and_archive(self):
        fork = self.fs.fork(self.name + "/50% try", at="turn #1?")
        out = io.BytesIO()
        self.assertEqual(fork.archive(out, "zip"), out.tell())
        self.assertEqual(zipfile.ZipFile(out).read("a"), b"one\n")
        self.refused(FileExistsError, self.fs.fork, fork.namespace)
        self.refused(AccessError, self.fs.fork, "elsewhere")

    def test_deleting_a_snapshot_needs_admin(self):
        self.refused(AccessError, self.fs.delete_snapshot, "turn #1?")
        connect(self.name, access="admin").delete_snapshot("turn #1?")
        self.assertEqual(self.fs.snapshots(), [])

    def test_watch(self):
        with self.fs.watch() as watch:
            start = watch.cursor
            meta = self.fs.write("new\nline", "abc")
            change = next(watch)
            self.assertEqual((change.op, change.path, change.version), ("added", meta.path, meta.version))
            threading.Timer(0.05, watch.close).start()
            self.assertEqual(list(watch), [])
        with self.fs.watch(start) as again:
            self.assertEqual(next(again), change)

    def test_a_watch_outlives_its_token(self):
        renewed = threading.Event()
        lifetimes = [600, 2]

        def token(name):
            if len(lifetimes) == 1:
                self.fs.write("meanwhile", "")
                renewed.set()
            return make_token(SECRET, name, ttl=lifetimes.pop())

        with FileSystem(URL, self.name, token=token).watch() as watch:
            self.assertEqual((next(watch).path, renewed.is_set()), ("meanwhile", True))

    async def test_async_watch(self):
        with await self.fs.awatch() as watch:
            await self.fs.adelete("a")
            self.assertEqual((await anext(watch)).op, "removed")
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(watch), 0.05)
            self.assertEqual([change async for change in watch], [])
