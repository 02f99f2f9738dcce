"""The tests run beside `fsmount serve`, with its FSMOUNT_URL, FSMOUNT_SECRET and FSMOUNT_DB: see scripts/test."""

import os
import subprocess
import unittest
import uuid

from fsmount import FileSystem, make_token

URL, SECRET = os.environ["FSMOUNT_URL"], os.environ["FSMOUNT_SECRET"]


def command(*args, stdin=b""):
    return subprocess.run(["fsmount", *args], input=stdin, stdout=subprocess.PIPE, check=True).stdout


def connect(namespace, **claims):
    return FileSystem(URL, namespace, token=lambda name: make_token(SECRET, name, **claims))


class Case(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.name = f"python/{uuid.uuid4()}"
        self.fs = connect(self.name, prefix=True)
        self.addCleanup(self.fs.close)

    def refused(self, kind, call, *args, **kwargs):
        with self.assertRaises(kind) as caught:
            call(*args, **kwargs)
        return caught.exception

    def paths(self, directory=""):
        return [file.path for file in self.fs.list(directory)]
