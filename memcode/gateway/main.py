"""Becoming the machine's one gateway."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable, Iterator

from memcode import disk
from memcode.errors import Problem
from memcode.gateway import status
from memcode.gateway.fork_server import Server
from memcode.home.paths import Home

_BEHIND_TERMINAL = "The gateway starts once the turn that `memcode chat` is running has ended."


def serve(*, until: Callable[[], bool] | None = None) -> None:
    """Run until a signal comes, or `until` holds."""
    # Start-up makes only long-lived objects, and collecting among them takes a fifth of its time.
    gc.disable()
    home = Home()
    with _only_gateway(home), contextlib.closing(Server()) as server:
        # Imported after the fork, because tasks need none of it.
        from memcode.gateway import service

        waiting = [_BEHIND_TERMINAL] if disk.is_locked(home.lock("runner")) else []
        status.write(home, status.Status(os.getpid(), time.time(), problems=waiting))
        for line in waiting:
            print(line, file=sys.stderr)
        with disk.lock(home.lock("runner")):
            service.run(home, server, until)


@contextlib.contextmanager
def _only_gateway(home: Home) -> Iterator[None]:
    # `memcode gateway status` holds the lock for an instant when it looks.
    for _ in range(5):
        with disk.lock(home.lock("gateway"), wait=False) as taken:
            if taken:
                yield
                return
        time.sleep(0.05)
    running = status.read(home) or status.Status()
    raise Problem(
        f"A gateway is already running, as process {running.pid}. Only one may, since it owns"
        " every channel. See `memcode gateway status`."
    )
