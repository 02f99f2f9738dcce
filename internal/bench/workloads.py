"""Workloads that no standard tool performs, each with its check.

Run as `workloads.py FUNCTION [NUMBER]` in the file system's root. Start-up is
timed too, so a module that only some functions need is imported by them.
"""

import os
import sys

SCALE = float(os.environ["SCALE"])
SEED = int(os.environ["SEED"])
PAGE = 4096
MIB = 1 << 20
LARGE_FILE_MIB = 60


def scaled(count: int) -> int:
    return max(1, round(count * SCALE))


def line(number: int) -> bytes:
    return b"line %d of the log with seed %d\n" % (number, SEED)


def lines(count: int) -> bytes:
    return b"".join(map(line, range(count)))


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, mode: str, data: bytes, sync: bool = False) -> None:
    with open(path, mode) as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def append() -> None:
    for number in range(scaled(2000)):
        write("log", "ab", line(number))


def check_append() -> None:
    assert read("log") == lines(scaled(2000))


def team_create(writer: int) -> None:
    for number in range(scaled(2000)):
        write(f"{writer}-{number}", "xb", line(number))


def check_team_create(writer: int) -> None:
    assert all(read(f"{writer}-{number}") == line(number) for number in range(scaled(2000)))


def team_append(writer: int) -> None:
    for number in range(scaled(2000)):
        write(f"log-{writer}", "ab", line(number))


def check_team_append(writer: int) -> None:
    assert read(f"log-{writer}") == lines(scaled(2000))


def note(number: int) -> bytes:
    return (line(number) * 200)[:4000]


def save() -> None:
    for number in range(scaled(200)):
        write("note.tmp", "wb", note(number), sync=True)
        os.rename("note.tmp", "note")


def check_save() -> None:
    assert read("note") == note(scaled(200) - 1)
    assert not os.path.exists("note.tmp")


def sqlite() -> None:
    import sqlite3

    db = sqlite3.connect("rows.db", isolation_level=None)
    db.execute("CREATE TABLE log (line)")
    for number in range(scaled(100)):
        db.execute("INSERT INTO log VALUES (?)", (line(number),))
    db.close()


def check_sqlite() -> None:
    import sqlite3

    db = sqlite3.connect("rows.db")
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert b"".join(row[0] for row in db.execute("SELECT line FROM log")) == lines(scaled(100))


def random_pages(size: int) -> list[tuple[int, bytes]]:
    from random import Random

    random = Random(SEED)
    return [(random.randrange(size // PAGE) * PAGE, random.randbytes(PAGE)) for _ in range(scaled(1000))]


def random_write() -> None:
    fd = os.open("big", os.O_RDWR)
    for offset, page in random_pages(os.fstat(fd).st_size):
        os.pwrite(fd, page, offset)
    os.fsync(fd)
    os.close(fd)


def check_random_write() -> None:
    want = bytearray(read(os.environ["IN"] + "/big"))
    for offset, page in random_pages(len(want)):
        want[offset : offset + PAGE] = page
    assert read("big") == want


def fsyncers(count: int) -> None:
    """Shares the same number of fsynced appends among `count` processes."""
    for worker in range(count):
        if os.fork() == 0:
            for number in range(scaled(50) * 16 // count):
                write(f"synced-{worker}-of-{count}", "ab", line(number), sync=True)
            os._exit(0)
    assert all(os.wait()[1] == 0 for _ in range(count))


def check_fsyncers(count: int) -> None:
    for worker in range(count):
        assert read(f"synced-{worker}-of-{count}") == lines(scaled(50) * 16 // count)


def small_files(count: int) -> None:
    for number in range(count):
        folder = f"files/{number // 5000}/{number // 50}"
        if number % 50 == 0:
            os.makedirs(folder)
        write(f"{folder}/module_{number}.py", "wb", line(number))


def medium_files(count: int) -> None:
    """Writes files that do not compress, 400 MiB of them at a count of 20,000."""
    for number in range(count):
        os.makedirs(folder := f"files/{number // 50}", exist_ok=True)
        write(f"{folder}/{number}", "wb", os.urandom(20972))


def commits(count: int) -> None:
    """Rewrites, appends to and replaces a few files, with a commit each time."""
    os.mkdir("aged")
    for number in range(count):
        write(f"aged/{number % 100}", "wb" if number % 2 else "ab", line(number), sync=True)
        if number % 10 == 0:
            os.replace(f"aged/{number % 100}", "aged/replaced")


def sqlite_size() -> None:
    import sqlite3

    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    print(sqlite3.connect("file:fsmount.db?mode=ro", uri=True).execute(query).fetchone()[0])


def large_content(number: int) -> bytes:
    from random import Random

    random = Random(SEED * 1000 + number)
    return b"".join(random.randbytes(MIB) for _ in range(LARGE_FILE_MIB))


def large_files(count: int) -> None:
    # Made first, so that nothing slows the writer down.
    for number, content in enumerate([large_content(n) for n in range(count)]):
        write(f"large-{number}", "wb", content)


def check_large_files(count: int) -> None:
    for number in range(count):
        assert read(f"large-{number}") == large_content(number)


def fsynced_appends() -> None:
    for number in range(200):
        write("large-0", "ab", line(number), sync=True)


def check_fsynced_appends() -> None:
    assert read("large-0") == large_content(0) + lines(200)


def random_readers(files: int) -> None:
    """Reads the large files at random through 500 handles at once."""
    from concurrent.futures import ThreadPoolExecutor
    from random import Random

    contents = [large_content(number) for number in range(files)]
    handles = [os.open(f"large-{number % files}", os.O_RDONLY) for number in range(500)]

    def reader(number: int) -> None:
        random, content = Random(SEED + number), contents[number % files]
        for _ in range(scaled(40)):
            offset = random.randrange(len(content) - PAGE)
            assert os.pread(handles[number], PAGE, offset) == content[offset : offset + PAGE]

    with ThreadPoolExecutor(len(handles)) as pool:
        list(pool.map(reader, range(len(handles))))


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
