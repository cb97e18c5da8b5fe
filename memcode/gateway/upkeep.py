"""Committing hand edits and tidying up. It runs in a process of its own, like a task."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from memcode import disk
from memcode.errors import Problem
from memcode.gateway import wire
from memcode.home import changes
from memcode.home.paths import Home
from memcode.home.repository import Repository
from memcode.tools import sandbox, snapshots

# Telegram offers an unconfirmed message again for a day, and done/ is what recognises it.
_DONE_DAYS = 7
_FILE_DAYS = 30


def run(home: Home, *, thorough: bool) -> wire.Findings:
    problems: list[str | None] = []
    waiting = None
    try:
        if thorough and (home.root / ".git").exists():
            with disk.lock(home.lock("home")):
                problems.append(Repository(home).set_aside_damage())
        with changes.writing(home) as writer:
            writer.commit_hand_edits()
            waiting = writer.repository.why_commits_wait()
            if thorough and not waiting:
                writer.repository.git.run("gc", "--auto", "--quiet")
        if thorough:
            problems.append(
                sandbox.why_unavailable(disk.make_folder(home.state / "sandbox" / "probe"))
            )
            _prune(home)
    except (Problem, OSError) as fault:
        problems.append(f"Upkeep of {home.root} failed: {fault}")
    return wire.Findings([problem for problem in problems if problem], waiting is not None)


def _prune(home: Home) -> None:
    snapshots.prune(home)
    _remove_older(_DONE_DAYS, (home.spool / "done").iterdir())
    _remove_older(1, home.spool.glob(f"*/*{disk.TEMPORARY}"))
    _remove_older(snapshots.KEPT_DAYS, home.aside.glob("*"))
    _remove_older(_FILE_DAYS, home.state.glob("changes/done/*"))
    _remove_older(_FILE_DAYS, home.conversations.glob("*/received/*"))
    _remove_older(_FILE_DAYS, home.conversations.glob("*/sent/*"))


def _remove_older(days: int, paths: Iterable[Path]) -> None:
    oldest = time.time() - days * 86_400
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            # The change time is when a file was moved here, however long it had waited before.
            if path.lstat().st_ctime < oldest:
                remove = shutil.rmtree if path.is_dir() else os.unlink
                remove(path)
