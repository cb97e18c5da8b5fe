"""Running a command in the sandbox."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

from memcode import disk
from memcode.access.gate import Effect
from memcode.config.mask import Mask
from memcode.errors import Problem
from memcode.operations.caller import Caller, own_folders
from memcode.operations.operation import Output, operation
from memcode.tools import sandbox, toolchains
from memcode.tools.destructive import is_destructive
from memcode.tools.guarding import disarm, guarding
from memcode.tools.snapshots import changing

_HEAD, _TAIL = 8_000, 16_000
_NEEDS_NETWORK = re.compile(
    r"resolve host|name resolution|network is unreachable|getaddrinfo|EAI_AGAIN|ENOTCACHED"
    r"|offline|network was disabled|connect",
    re.I,
)
_NEEDS_FILES = re.compile(r"not found|no such file|read-only file system|resource busy", re.I)


def _about_command(caller: Caller, command: str, timeout: int) -> Effect | None:
    return Effect.DESTRUCTIVE if is_destructive(command) else None


@operation(Effect.LOCAL_MUTATION, "shell", tool="listed", mark="shell", scrutinise=_about_command)
def shell(caller: Caller, command: str, timeout: int = 300) -> Output:
    """Run a bash command in the project's sandbox. Nothing it starts outlives it."""
    if "\0" in command:
        raise Problem("A command can't contain a NUL character.")
    walls = _walls(caller)
    if reason := sandbox.why_unavailable(walls.cache):
        raise Problem(f"{reason} The command was not run.")
    variables = toolchains.environment(walls.folder, walls.cache_place, network=walls.network)
    variables["TMPDIR"] = "/tmp" if walls.cache != walls.cache_place else str(walls.cache)
    guard_instructions = caller.distrusted and caller.project is not None
    with contextlib.ExitStack() as afterwards, changing(caller) as snapshots:
        known = {tree for tree in snapshots.repositories if (tree / ".git").exists()}
        # The second snapshot lists the repositories again.
        afterwards.callback(lambda: disarm(set(snapshots.repositories) - known, walls.folder))
        program = shutil.which("bash", path=os.defpath) or "/bin/sh"
        with guarding(walls, snapshots.repositories, instructions_too=guard_instructions):
            arguments = sandbox.wrap(walls, [program, "-c", command])
            text, status = _run(arguments, walls.folder, variables, timeout, caller.mask)
    if status is None:
        text += f"\n[Stopped after {timeout} seconds. Pass a longer timeout if it needs one.]"
    elif status:
        text += f"\n[Exit status {status}]{_hint(caller, text, walls.network)}"
    # With the network, a command's output can be anybody's.
    return Output(text.lstrip("\n"), failed=status != 0, outside=walls.network)


def _walls(caller: Caller) -> sandbox.Walls:
    root, hidden = caller.jail.root, list(own_folders(caller.home))
    cache = caller.home.state / "sandbox" / disk.digest(str(root), caller.role)
    extra = [Path.home() / Path(path).expanduser() for path in caller.settings.sandbox.read_only]
    lent = [
        path
        for path in (*toolchains.folders(), *extra)
        # What lies in the project is there already, and the command could turn it into a link.
        if not path.is_relative_to(root)
        and not any(path.resolve().is_relative_to(folder) for folder in hidden)
    ]
    return sandbox.Walls(
        root,
        disk.make_folder(cache),
        readable=[*lent, caller.jail.received],
        writable=[root],
        hidden=hidden,
        network=bool(caller.project and caller.project.network),
    )


def _run(
    arguments: list[str], folder: Path, variables: dict[str, str], seconds: int, mask: Mask
) -> tuple[str, int | None]:
    """The output, capped as it is read, and the exit status, or None if time ran out."""
    head, tail, total = b"", b"", 0
    deadline = time.monotonic() + seconds
    status = None
    with subprocess.Popen(
        arguments,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    ) as process:
        assert process.stdout
        try:
            while (left := deadline - time.monotonic()) > 0:
                if not select.select([process.stdout], [], [], min(left, 60))[0]:
                    continue
                if not (chunk := os.read(process.stdout.fileno(), 2**16)):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        status = process.wait(left)
                    break
                room = _HEAD - len(head)
                head, tail = head + chunk[:room], (tail + chunk[room:])[-_TAIL:]
                total += len(chunk)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if not (dropped := total - len(head) - len(tail)):
        return (head + tail).decode(errors="replace"), status
    start, end = mask.head(head.decode(errors="replace")), mask.tail(tail.decode(errors="replace"))
    return f"{start}\n[… {dropped:,} bytes left out …]\n{end}", status


def _hint(caller: Caller, output: str, network: bool) -> str:
    hints = ""
    if not network and _NEEDS_NETWORK.search(output):
        name = caller.task.project if caller.project else "<name>"
        hints += (
            "\n[The sandbox has no network. In a project, the owner can allow it with"
            f" projects.{name}.network: true in gateway.yaml.]"
        )
    if _NEEDS_FILES.search(output):
        hints += (
            "\n[The sandbox shows only the project and the usual toolchains; the owner can add"
            " folders under sandbox.read_only in gateway.yaml. Git's hooks and config are"
            " read-only, and so are AGENTS.md and skills after outside text.]"
        )
    return hints
