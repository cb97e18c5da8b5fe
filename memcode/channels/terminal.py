"""The terminal's side of the spool: it drops tasks into the inbox, and takes its own replies."""

import contextlib
from collections.abc import Container, Iterator
from pathlib import Path

from memcode import disk
from memcode.home.paths import Home
from memcode.spool.queues import Spool
from memcode.spool.task import Reply, Task


def draft_file(home: Home, task: str) -> Path:
    """Holds the answer that is being written."""
    return home.state / "drafts" / task


class Terminal:
    def __init__(self, home: Home, address: str) -> None:
        self._home, self._address = home, address
        self._spool = Spool(home)
        self._own = ""

    @contextlib.contextmanager
    def awaiting(self, id: str) -> Iterator[set[str]]:
        """Keep other terminals from taking a task's replies.

        Yields the tasks to show replies for: this one, and those that it may set going again.
        """
        earlier = {t.id for t in Spool(self._home).tasks.values() if t.lane == "chat"}
        self._own = id
        with disk.lock(self._claim(id)):
            try:
                yield earlier | {id}
            finally:
                self._claim(id).unlink()

    def replies(self, parents: Container[str] | None) -> Iterator[Reply]:
        """Each leaves the outbox once the caller has shown it."""
        with disk.lock(self._home.lock("terminal")):
            waiting = [r for r in self._spool.read("outbox", Reply) if r.to == self._address]
            for reply in sorted(waiting, key=lambda reply: reply.seq):
                if (parents is None or reply.parent in parents) and not self._is_claimed(reply):
                    yield reply
                    self._spool.finish(reply)

    def _is_claimed(self, reply: Reply) -> bool:
        claim = self._claim(reply.parent)
        return reply.parent != self._own and claim.exists() and disk.is_locked(claim)

    def _claim(self, id: str) -> Path:
        return self._home.lock(f"terminal-{id}")

    def draft(self) -> str:
        return (disk.read(draft_file(self._home, self._own)) or b"").decode()

    def is_busy(self, drop: Path, id: str) -> bool:
        """Whether a reply can be expected without an answer or the end of an outage."""
        if drop.exists():
            return True
        spool = Spool(self._home)
        tasks = [task for task in spool.tasks.values() if task.to == self._address]
        parked = [t for t in tasks if spool.stage(t) == "waiting" and not t.awaits_answer]
        return any(
            spool.stage(task) == "running"
            or (spool.stage(task) == "inbox" and (task.kind == "command" or not parked))
            for task in tasks
            if task.id == id or task.answers
        )

    def unfinished(self, id: str) -> Task | None:
        return Spool(self._home).tasks.get(id)
