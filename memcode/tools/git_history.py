"""Keeping a project's git history through a command that wrecks it.

A command needs to write in `.git` to commit. git replaces its files and never rewrites them,
so hard links to them are a whole copy at almost no cost.
"""

import contextlib
import os
import shutil
from pathlib import Path

from memcode.home.git import Git, GitFailed


def keep(root: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    if not (root / ".git").is_symlink():
        with contextlib.suppress(OSError):  # Links can't cross to another file system.
            _link_missing(root / ".git", copy)


def mend(root: Path, copy: Path) -> list[str]:
    """Put back what is missing if the history no longer reads. Returns a note if so."""
    folder, notes = root / ".git", []
    if not folder.is_symlink() and (copy / "HEAD").exists() and _is_wrecked(folder, copy):
        _link_missing(copy, folder)
        notes.append("The command damaged .git, so what it removed there was put back.")
    shutil.rmtree(copy, ignore_errors=True)
    return notes


def _is_wrecked(folder: Path, copy: Path) -> bool:
    if all(os.path.lexists(folder / name) for name in _files(copy)):
        return False
    # Files also go when git packs them, or when a branch is deleted.
    git = Git(folder, folder.parent)
    try:
        git.run("rev-list", "--quiet", "--objects", "--all")
        return not git.text("for-each-ref", "--count=1") and bool(
            Git(copy, copy).text("for-each-ref", "--count=1")
        )
    except GitFailed:
        return True


def _files(folder: Path) -> list[str]:
    start = len(str(folder)) + 1
    return [f"{at}/{name}"[start:] for at, _, names in os.walk(folder) for name in names]


def _link_missing(source: Path, target: Path) -> None:
    for at, _, names in os.walk(source):
        folder = target / Path(at).relative_to(source)
        if folder.resolve() != folder:
            continue
        folder.mkdir(0o700, exist_ok=True)
        for name in names:
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                os.link(f"{at}/{name}", f"{folder}/{name}", follow_symlinks=False)
