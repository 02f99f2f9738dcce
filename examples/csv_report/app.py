"""Uploads a CSV into a thread's workspace, has a sandboxed command work on it, shows the diff and downloads the result.

It needs FSMOUNT_URL and FSMOUNT_SECRET to reach `fsmount serve`, and that server's FSMOUNT_DB to mount.
"""

import argparse
import os
import subprocess
import sys
import uuid
from pathlib import Path

from fsmount import FileSystem, FileSystemError, make_token

HERE = Path(__file__).resolve().parent
CONFINE = HERE.parent.parent / "deploy/sandbox/confine"


def take_turn(workspace: FileSystem, sales: Path, result: Path) -> None:
    with sales.open("rb") as source:
        workspace.upload("uploads/sales.csv", source)
    workspace.write_bytes("summarize.py", (HERE / "summarize.py").read_bytes())
    before = f"turn-{uuid.uuid4()}"
    workspace.snapshot(before)

    # The command sees the workspace and the system's programs, but no network, secret or database.
    sandboxed = [str(CONFINE), "python3", "summarize.py"]
    subprocess.run(["fsmount", "run", workspace.namespace, "--", *sandboxed], check=True)

    for difference in workspace.diff(before):
        print(difference.change, difference.path)
    print(workspace.patch(before), end="")
    with result.open("wb") as out:
        workspace.download("results/totals.csv", out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path, help="a CSV with the columns region and amount")
    parser.add_argument("result", type=Path, help="where to save the totals")
    parser.add_argument("--user", default="demo")
    args = parser.parse_args()
    url, secret = os.environ.get("FSMOUNT_URL"), os.environ.get("FSMOUNT_SECRET")
    if not url or not secret:
        parser.error("set FSMOUNT_URL and FSMOUNT_SECRET to those of `fsmount serve`")

    # One handle serves every user. Each request carries a token for its own namespace alone.
    template = f"threads/{{user_id}}/{uuid.uuid4()}"
    try:
        with FileSystem(url, template, token=lambda name: make_token(secret, name, ttl=300)) as thread:
            take_turn(thread.resolve(user_id=args.user), args.sales, args.result)
    except (FileSystemError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
