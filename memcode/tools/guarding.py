"""What a shell command may not touch in its own project.

The owner runs git outside the sandbox, and git runs whatever hooks and settings name.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from memcode.access.jail import INSTRUCTIONS
from memcode.tools.sandbox import Walls

_RUN_BY_GIT = ("config", "config.worktree", "commondir", "hooks")
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode)"
    r"|extensions\.(objectformat|refstorage)|remote\..+\.(url|fetch)|branch\..+|user\.(name|email)"
)


@contextlib.contextmanager
def guarding(walls: Walls, repositories: list[Path], *, instructions_too: bool) -> Iterator[None]:
    """Freeze what exists. What doesn't can't be frozen, so it is removed if it appears."""
    guarded = [walls.folder / name for name in INSTRUCTIONS if instructions_too]
    for tree in repositories:
        marker = tree / ".git"
        guarded += [marker] if marker.is_file() else []
        for folder in _git_folders(marker, walls):
            guarded += [folder / name for name in _RUN_BY_GIT]
    absent = [path for path in guarded if not os.path.lexists(path)]
    links = {path: os.readlink(path) for path in guarded if path.is_symlink()}
    # Mounting follows links, and must not bring in what lies outside.
    real = {path.resolve() for path in guarded if path.exists()}
    walls.frozen += [
        path
        for path in real
        if any(path.is_relative_to(root) for root in walls.writable)
        and (walls.folder.is_relative_to(walls.hidden[0]) or not _within(path, walls.hidden))
    ]
    try:
        yield
    finally:
        for path in [*absent, *links]:
            if path.parent.resolve() == path.parent:
                _put_back(path, links.get(path))


def disarm(trees: Iterable[Path], root: Path) -> None:
    """Take the hooks, and all but plain settings, out of repositories that a command has made."""
    for tree in trees:
        folder = tree / ".git"
        folder = _pointed_to(folder) if folder.is_file() else folder.resolve()
        if not folder.is_dir() or not folder.is_relative_to(root):
            continue
        if folder.parent.name == "worktrees" or folder == root / ".git" != tree / ".git":
            continue
        for name in _RUN_BY_GIT[1:]:
            _put_back(folder / name, None)
        if (folder / "config").is_symlink() or not (folder / "config").is_file():
            _put_back(folder / "config", None)
            continue
        config = ["git", "config", "--file", str(folder / "config")]
        keys = subprocess.run([*config, "--name-only", "-zl"], capture_output=True, cwd="/").stdout
        for key in set(os.fsdecode(keys).split("\0")[:-1]):
            if not _PLAIN_SETTING.fullmatch(key):
                subprocess.run([*config, "--unset-all", "--", key], capture_output=True, cwd="/")


def _pointed_to(marker: Path) -> Path:
    return (
        marker.parent / marker.read_text(errors="replace").removeprefix("gitdir:").strip()
    ).resolve()


def _within(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _put_back(path: Path, link: str | None) -> None:
    if path.is_symlink() and os.readlink(path) == link:
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if link:
        path.symlink_to(link)


def _git_folders(marker: Path, walls: Walls) -> list[Path]:
    if marker.is_symlink() or not marker.exists():
        return []
    if marker.is_file():
        own = _pointed_to(marker)
        pointer = own / "gitdir"
        # A linked worktree commits into its main repository. That one has to point back here,
        # or any project could claim it.
        if own.parent.name != "worktrees" or not pointer.is_file():
            return []
        main = own.parent.parent
        if Path(pointer.read_text(errors="replace").strip()).resolve() != marker:
            return []
        if not main.is_relative_to(walls.folder):
            if _within(own, walls.hidden):
                return []
            walls.writable.append(main)
        marker = main
    found = [marker, *marker.glob("worktrees/*")]
    for folder, below, names in os.walk(marker / "modules"):
        if "HEAD" in names:
            found.append(Path(folder))
            below[:] = [name for name in below if name == "modules"]
    return found
