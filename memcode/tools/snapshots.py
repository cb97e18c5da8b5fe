"""Snapshots of a project around each call that may change it.

They live in a git repository of memcode's own, so the project's history and settings play no part.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from memcode import disk
from memcode.errors import Problem
from memcode.home.git import Git, GitFailed, nul_separated
from memcode.home.paths import Home
from memcode.operations.caller import Caller, own_folders
from memcode.steps.conversation import Effect

LARGEST_FILE = 50 * 2**20
MOST_FILES = 200_000
KEPT_DAYS = 14

_NEVER_LISTED = "node_modules/\n.venv/\n__pycache__/\n"
_VERBATIM = "* -text -filter -ident -working-tree-encoding\n"

# The project that this process has locked stays locked until the task's process ends.
_held = contextlib.ExitStack()
_held_roots: set[Path] = set()


class Snapshots:
    def __init__(self, home: Home, root: Path) -> None:
        self.root = root
        self._hidden = [folder for folder in own_folders(home) if folder.is_relative_to(root)]
        self._folder = home.state / "snapshots" / disk.digest(str(root))
        if not (self._folder / "HEAD").exists():
            disk.make_folder(self._folder / "objects")
            disk.make_folder(self._folder / "refs")
            disk.write(self._folder / "info" / "attributes", _VERBATIM.encode())
            disk.write(self._folder / "info" / "exclude", _NEVER_LISTED.encode())
            disk.write(self._folder / "HEAD", b"ref: refs/heads/main\n")
        self.git = _git(self._folder, root)
        self.repositories = [root]
        """The root, and the repositories that the last listing found inside it."""

    def lock(self) -> None:
        if self.root not in _held_roots:
            _held.enter_context(disk.lock(self._folder / "lock"))
            _held_roots.add(self.root)
            (self._folder / "index.lock").unlink(missing_ok=True)

    def files(self, *, ignored_too: bool = False) -> list[str]:
        """Files by git's rules, nested repositories included.

        `ignored_too` adds ignored files such as `.env`, but not ignored folders.
        """
        self.repositories = [self.root]
        found: list[str] = []
        for tree in self.repositories:
            inside = "" if tree == self.root else f"{tree.relative_to(self.root)}/"
            git = Git(self._folder, tree, index="unused")
            listing = ("ls-files", "-z", "--others", "--exclude-standard", *self._excluding(tree))
            names = git.names(*listing)
            self.repositories += [tree / name for name in names if name.endswith("/")]
            names += git.names(*listing, "--ignored", "--directory") if ignored_too else []
            found += [inside + name for name in names if not name.endswith("/")]
        hidden = tuple(f"{folder.relative_to(self.root)}/" for folder in self._hidden)
        return sorted({name for name in found if not name.startswith(hidden)})

    def _excluding(self, tree: Path) -> list[str]:
        hidden = (folder for folder in self._hidden if folder.is_relative_to(tree))
        return [f"--exclude=/{folder.relative_to(tree)}/" for folder in hidden]

    def take(self, also: Sequence[str] = ()) -> tuple[str, dict[str, object]]:
        """The id of the snapshot, and a fingerprint of each thing that it can't restore."""
        names = {*self.files(ignored_too=True), *also}
        if len(names) > MOST_FILES:
            raise Problem(
                f"The project has over {MOST_FILES:,} files, too many to snapshot, so nothing was"
                " changed. Add bulky folders to .gitignore, or register a smaller folder."
            )
        kept: list[str] = []
        beyond: dict[str, object] = {}
        for name in names:
            with contextlib.suppress(OSError):
                info = os.lstat(path := f"{self.root}/{name}")
                small = stat.S_ISREG(info.st_mode) and info.st_size <= LARGEST_FILE
                if stat.S_ISLNK(info.st_mode) or (small and os.access(path, os.R_OK)):
                    kept.append(name)
                elif stat.S_ISREG(info.st_mode):
                    beyond[f"{name} is too large for a snapshot"] = (info.st_size, info.st_mtime_ns)
        for tree in self.repositories:
            with contextlib.suppress(OSError):
                moves = (tree / ".git" / "logs" / "HEAD").stat().st_size
                beyond[f"commits and checkouts in {tree.name} stay in its git history"] = moves
        if gone := set(self.git.names("ls-files", "-z")).difference(kept):
            self.git.run(
                "update-index", "-z", "--force-remove", "--stdin", stdin=nul_separated([*gone])
            )
        options = ("-z", "--add", "--remove", "--replace", "--stdin")
        self.git.run("update-index", *options, stdin=nul_separated(sorted(kept)))
        tree_id = self.git.text("write-tree")
        disk.write(self._folder / "refs" / "kept" / tree_id, f"{tree_id}\n".encode())
        return tree_id, beyond


@contextlib.contextmanager
def changing(caller: Caller, *also: Path) -> Iterator[Snapshots]:
    """Wait to be the project's one writer, and record what the enclosed work changes.

    Snapshots enclose each call, not the whole task, so that what the owner edits while the model
    thinks is not taken for the task's doing.
    """
    root = caller.jail.root
    snapshots = Snapshots(caller.home, root)
    snapshots.lock()
    named = [str(path.relative_to(root)) for path in also]
    before, beyond = snapshots.take(named)
    effect = Effect(
        caller.call_id, caller.task.id, caller.task.sender, root=str(root), before=before
    )
    caller.conversation.record(effect)
    try:
        yield snapshots
    finally:
        _close(caller, snapshots, effect, named, beyond)


def close_interrupted(caller: Caller) -> None:
    """Take the second snapshot for a call whose process died."""
    for effect in caller.conversation.effects(within_bytes=4096)[-1:]:
        if effect.before and not effect.after and os.path.isdir(effect.root):
            snapshots = Snapshots(caller.home, Path(effect.root))
            snapshots.lock()
            with contextlib.suppress(Problem):
                _close(caller, snapshots, effect, [], None)


def _close(
    caller: Caller,
    snapshots: Snapshots,
    effect: Effect,
    named: list[str],
    beyond: dict[str, object] | None,
) -> None:
    # A file that the call made ignored has not been deleted, and must not look so.
    earlier = snapshots.git.names("ls-tree", "-r", "-z", "--name-only", effect.before)
    folders = {name.rpartition("/")[0] for name in earlier}
    real = {f for f in folders if os.path.realpath(snapshots.root / f) == str(snapshots.root / f)}
    still = [name for name in earlier if name.rpartition("/")[0] in real]
    after, now = snapshots.take([*named, *still])
    before = now if beyond is None else beyond
    remarks = sorted(key for key in before | now if before.get(key) != now.get(key))
    caller.conversation.record(replace(effect, after=after, remarks=remarks[:10]))


def prune(home: Home) -> None:
    for folder in (home.state / "snapshots").glob("*"):
        oldest = time.time() - KEPT_DAYS * 86_400
        old = [ref for ref in folder.glob("refs/kept/*") if ref.stat().st_mtime < oldest]
        with disk.lock(folder / "lock", wait=False) as taken, contextlib.suppress(GitFailed):
            if old and taken:
                for ref in old:
                    ref.unlink()
                _git(folder, folder).run("prune", "--expire=now")


def _git(folder: Path, root: Path) -> Git:
    return Git(
        folder, root, "core.fsync=loose-object", "core.fsyncMethod=batch", "core.compression=1"
    )
