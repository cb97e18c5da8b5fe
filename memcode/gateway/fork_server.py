"""A small process that has the feature code loaded, and forks once for each task.

It has no threads, no event loop and no connections, so forking it is safe and cheap.
"""

import contextlib
import gc
import logging
import os
import signal
import socket
import sys
from typing import NoReturn

gc.disable()

from memcode import catalog  # noqa: E402
from memcode.gateway import wire, worker  # noqa: E402
from memcode.home.paths import Home  # noqa: E402


def serve(control: socket.socket) -> None:
    operations = catalog.operations()
    for found in operations:
        if found.tool:
            _ = found.as_tool  # Worked out once here instead of in every task.
    commands = {
        found.command: wire.Command(found.description, found.timing, found.function.__module__)
        for found in operations
        if found.command
    }
    home = Home()
    signal.signal(signal.SIGCHLD, _reap)
    # A collection in a task would write to every shared page, and so copy it.
    gc.freeze()
    control.sendall(wire.frame(wire.Ready(commands)))
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            control.close()
            _become_task(descriptors[0], home)
        os.close(descriptors[0])


def _become_task(descriptor: int, home: Home) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.set_inheritable(descriptor, False)
        gc.enable()
        worker.work(socket.socket(fileno=descriptor), home)
    except BaseException:
        logging.getLogger("memcode").exception("A task's process failed")
    finally:
        os._exit(0)


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        serve(socket.socket(fileno=int(sys.argv[1])))
