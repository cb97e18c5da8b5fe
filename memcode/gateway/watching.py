"""Noticing dropped tasks, edited settings and hand edits, without polling."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

_CHANGES = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
]

log = logging.getLogger(__name__)


class _Handler(events.FileSystemEventHandler):
    def __init__(self, endings: tuple[str, ...], react: Callable[[], None]) -> None:
        self._endings, self._react = endings, react
        self._loop = asyncio.get_running_loop()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if any(os.fsdecode(p).endswith(self._endings) for p in (event.src_path, event.dest_path)):
            with contextlib.suppress(RuntimeError):  # The loop closes before this thread does.
                self._loop.call_soon_threadsafe(self._react)


class Watcher:
    def __init__(self) -> None:
        # The timeout is only how often idle threads wake to ask whether they should stop.
        self._observer = Observer(timeout=3600)
        self._observer.start()
        self._watched: set[tuple[Path, tuple[str, ...]]] = set()

    def watch(
        self,
        folder: Path,
        endings: tuple[str, ...],
        react: Callable[[], None],
        *,
        deep: bool = False,
    ) -> None:
        if (folder, endings) in self._watched or not folder.is_dir():
            return
        self._watched.add((folder, endings))
        try:
            self._observer.schedule(
                _Handler(endings, react), str(folder), recursive=deep, event_filter=_CHANGES
            )
        except OSError as error:
            log.warning("%s can't be watched, so it is checked each minute: %s", folder, error)
