"""The gateway's handle on the fork server, and on each task's process."""

import asyncio
import contextlib
import logging
import socket
import subprocess
import sys
from collections.abc import AsyncIterator

from memcode.errors import Problem
from memcode.gateway import wire

log = logging.getLogger(__name__)


class Died(Exception):
    """A task's process ended without saying how the task went."""


class Worker:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    def send(self, message: wire.ToWorker) -> None:
        self._writer.write(wire.frame(message))

    async def receive(self) -> wire.FromWorker:
        try:
            size = int.from_bytes(await self._reader.readexactly(wire.HEADER))
            return wire.from_worker.decode(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            raise Died from None


class Workers:
    def __init__(self) -> None:
        self._commands: dict[str, wire.Command] | None = None
        self._spawn()

    def _spawn(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            # -P keeps the current folder, which may be anybody's project, out of the import path.
            command = [
                sys.executable,
                "-P",
                "-m",
                "memcode.gateway.fork_server",
                str(theirs.fileno()),
            ]
            self._server = subprocess.Popen(
                command,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    @property
    def commands(self) -> dict[str, wire.Command]:
        """Waits for the fork server, which has been starting alongside the gateway."""
        if self._commands is None:
            with self._control.makefile("rb") as reader:
                body = reader.read(int.from_bytes(reader.read(wire.HEADER)))
            if not body:
                raise Problem("The task runner could not start. Reinstall memcode.")
            ready = wire.from_worker.decode(body)
            assert isinstance(ready, wire.Ready)
            self._commands = ready.commands
        return self._commands

    @contextlib.asynccontextmanager
    async def start(self, job: wire.Job | wire.Upkeep) -> AsyncIterator[Worker]:
        """Leaving the block closes the socket, which ends the process and all that it started."""
        if self._server.poll() is not None:
            log.warning("The fork server had died, and is being started again.")
            self._control.close()
            self._spawn()
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(ConnectionError):
            socket.send_fds(self._control, [b"."], [theirs.fileno()])
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        try:
            worker = Worker(reader, writer)
            worker.send(job)
            yield worker
        finally:
            writer.transport.abort()

    def close(self) -> None:
        self._control.close()
        self._server.wait()
