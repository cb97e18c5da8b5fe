"""Becoming the machine's one gateway."""

import asyncio
import contextlib
import gc
import signal
import time
from collections.abc import Callable, Iterator

from memcode import disk
from memcode.config.load import Loader
from memcode.errors import Problem
from memcode.gateway import status
from memcode.gateway.workers import Workers
from memcode.home import skeleton
from memcode.home.paths import Home


def serve(*, until: Callable[[], bool] | None = None) -> None:
    """Run until a signal comes, or `until` holds."""
    # Start-up makes only long-lived objects, and collecting among them takes a fifth of its time.
    gc.disable()
    home, loader = Home(), Loader()
    with _only_gateway(home), contextlib.closing(Workers()) as workers:
        is_new, config = skeleton.ensure(home), loader.load()

        async def run() -> None:
            from memcode.gateway.service import Gateway

            stopping = asyncio.Event()
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
            gateway = Gateway(home, loader, config, workers, echo=until is None)
            gateway.start(is_new=is_new)
            gc.freeze()
            gc.enable()
            while until and not until() and not stopping.is_set():
                await asyncio.sleep(0.1)
            if not until:
                await stopping.wait()
            await gateway.close()

        # A terminal may be in the middle of a turn that it runs itself.
        with disk.lock(home.lock("runner")):
            asyncio.run(run())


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
