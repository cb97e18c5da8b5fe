"""Running git so that nothing in the user's own git settings can change the result."""

import errno
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memcode.errors import Problem

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.excludesFile=/dev/null",
    "core.attributesFile=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.autoDetach=false",
    "log.showSignature=false",
)


class GitFailed(Problem):
    pass


class Git:
    def __init__(self, folder: Path, work_tree: Path, *settings: str, index: str = "index") -> None:
        self.folder, self.work_tree, self._index = folder, work_tree, folder / index
        self._settings = [part for pair in (*_SETTINGS, *settings) for part in ("-c", pair)]

    def start(self, *arguments: str) -> Any:
        """A running git, which is killed when the returned value is dropped."""
        # Imported here because most turns never touch git, and the import takes 50 ms.
        try:
            import git
        except ImportError:
            raise Problem("git is not installed. On Debian: sudo apt install git") from None

        environment = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.work_tree),
            "GIT_INDEX_FILE": str(self._index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_OPTIONAL_LOCKS": "0",
        }
        runner: Any = git.Git(self.work_tree)
        command = ["git", *self._settings, *arguments]
        return runner.execute(
            command, istream=subprocess.PIPE, as_process=True, env=environment, umask=0o077
        )

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        process = self.start(*arguments)
        out, error = process.communicate(stdin)
        if b"No space left on device" in error or b"Out of diskspace" in error:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if process.returncode:
            raise GitFailed(f"git {arguments[0]}: {error.decode(errors='replace').strip()}")
        return bytes(out)

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode(errors="replace").strip()

    def names(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(name) for name in self.run(*arguments).split(b"\0") if name]

    def objects(self, names: Sequence[str]) -> list[bytes | None]:
        """The content of each `revision:path`, or None where there is none."""
        out = self.run("cat-file", "--batch", stdin=b"".join(os.fsencode(n) + b"\n" for n in names))
        found: list[bytes | None] = []
        at = 0
        for _ in names:
            start = out.index(b"\n", at) + 1
            size = out[at:start].split()[-1]
            found.append(out[start : start + int(size)] if size.isdigit() else None)
            at = start + int(size) + 1 if size.isdigit() else start
        return found


def folder_of(tree: Path) -> Path:
    """A work tree's git folder. `.git` may be a file that points to it."""
    marker = tree / ".git"
    pointer = marker.read_text(errors="replace") if marker.is_file() else ".git"
    return (tree / pointer.removeprefix("gitdir:").strip()).resolve()


def nul_separated(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
