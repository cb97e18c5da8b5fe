"""The bracket around a call that may change a project: snapshots, guards, and what to undo.

It encloses each call, not the whole task, so that what the owner edits while the model thinks
is not taken for the task's doing.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from memcode import disk
from memcode.errors import Problem
from memcode.operations.caller import Caller
from memcode.steps.conversation import Effect
from memcode.tools import git_history, guarding
from memcode.tools.guarding import Guards
from memcode.tools.snapshots import Snapshot, Snapshots

_HEARTBEAT_SLACK_S = 2


class _Saved(Struct):
    effect: Effect
    before: Snapshot
    named: list[str]
    began: float
    guards: Guards | None = None


class OpenCall:
    """Kept on disk while the call runs, so that the next task can close it after a crash."""

    def __init__(self, caller: Caller, saved: _Saved) -> None:
        self._caller, self._saved = caller, saved
        self._file = _file(caller)
        self._snapshots = Snapshots(caller.home, Path(saved.effect.root))
        self.repositories = [self._snapshots.root / name for name in saved.before.repositories]
        self.notes: list[str] = []
        """What closing had to put right, for the model."""

    def save(self) -> None:
        # The standard encoder, because a file's name need not be UTF-8.
        disk.write(self._file, json.dumps(msgspec.to_builtins(self._saved)).encode())

    def guard(self, guards: Guards) -> None:
        git_history.keep(self._snapshots.root, self._snapshots.folder / "history")
        self._saved.guards = guards
        self.save()

    def beat(self) -> None:
        os.utime(self._file)

    def close(self, *, died_at: float | None = None) -> None:
        saved, snapshots, root = self._saved, self._snapshots, self._snapshots.root
        aside = self._caller.home.aside / saved.effect.task
        if saved.guards:
            self.notes += git_history.mend(root, snapshots.folder / "history")
            self.notes += guarding.restore(saved.guards, aside)
        # A file that the call made ignored has not been deleted, and must not look so.
        earlier = snapshots.names(saved.before.tree)
        folders = {name.rpartition("/")[0] for name in earlier}
        real = {name for name in folders if (root / name).resolve() == root / name}
        after = snapshots.take(
            [*saved.named, *(n for n in earlier if n.rpartition("/")[0] in real)]
        )
        if saved.guards:
            unseen = tuple(saved.before.left_out)
            made = set(after.repositories).difference(saved.before.repositories)
            new = [root / name for name in made if not name.startswith(unseen)]
            guarding.disarm(new, root, aside)
        differences = snapshots.differences(saved.before.tree, after.tree)
        others = {n: d for n, d in differences.items() if self._is_not_ours(n, d, after, died_at)}
        was, now = saved.before.beyond, after.beyond
        effect = saved.effect
        effect.after = snapshots.without(after.tree, others) if others else after.tree
        effect.remarks = [_text(key) for key in sorted(was | now) if was.get(key) != now.get(key)][
            :10
        ]
        effect.private = [_text(name) for name in saved.before.private if name in differences][
            :1000
        ]
        self._caller.conversation.record(effect)
        self._file.unlink()

    def _is_not_ours(
        self, name: str, difference: list[str], after: Snapshot, died_at: float | None
    ) -> bool:
        before = self._saved.before
        try:
            written = os.lstat(self._snapshots.root / name).st_mtime
        except OSError:
            return False
        if died_at is not None and written > died_at + _HEARTBEAT_SLACK_S:
            return True
        if f"{name} is too large for a snapshot" in before.beyond | after.beyond:
            return True
        # What was out of the first snapshot's sight only looks new: removing it would lose it.
        is_new = not int(difference[0]) and name not in self._saved.named
        was_moved = written < self._saved.began and before.beyond.keys() - after.beyond.keys()
        return is_new and (name.startswith(tuple(before.left_out)) or bool(was_moved))


@contextlib.contextmanager
def changing(caller: Caller, *also: Path) -> Iterator[OpenCall]:
    """Wait to be the project's one writer, and record what the enclosed work changes."""
    root = caller.jail.root
    snapshots = Snapshots(caller.home, root)
    snapshots.lock()
    named = [str(path.relative_to(root)) for path in also]
    before = snapshots.take(named)
    task = caller.task
    effect = Effect(caller.call_id, task.id, task.sender, root=str(root), before=before.tree)
    call = OpenCall(caller, _Saved(effect, before, named, time.time()))
    call.save()
    try:
        yield call
    finally:
        call.close()


def close_interrupted(caller: Caller) -> None:
    file = _file(caller)
    if (content := disk.read(file)) is None:
        return
    died_at, saved = file.stat().st_mtime, msgspec.convert(json.loads(content), _Saved)
    with contextlib.suppress(Problem):
        if os.path.isdir(saved.effect.root):
            Snapshots(caller.home, Path(saved.effect.root)).lock()
            OpenCall(caller, saved).close(died_at=died_at)
    file.unlink(missing_ok=True)


def _file(caller: Caller) -> Path:
    return caller.conversation.folder / "open-call.json"


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()
