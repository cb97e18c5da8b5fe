"""What a task's own process does."""

import contextlib
import signal
import socket

from memcode import disk
from memcode.agent.model import Outage
from memcode.agent.toolbox import Suspend
from memcode.errors import Problem, is_disk_full
from memcode.gateway import commands, logs, upkeep, wire
from memcode.gateway.conversing import converse
from memcode.gateway.link import GRACE_S, Link, Stopped
from memcode.home import changes
from memcode.home.paths import Home
from memcode.operations.caller import Caller
from memcode.spool.queues import Spool
from memcode.spool.task import Task
from memcode.tools.changing import close_interrupted


def work(connection: socket.socket, home: Home) -> None:
    link = Link(connection)
    with contextlib.suppress(Stopped):
        job = link.receive()
        assert isinstance(job, wire.Job | wire.Upkeep)
        logs.configure(home, job.config, echo=False)
        if isinstance(job, wire.Upkeep):
            link.send(upkeep.run(home, thorough=job.thorough))
            return
        # The gateway keeps the deadline. This ends a process that is too stuck to notice.
        signal.alarm(min(int(job.config.settings.limits.minutes * 60) + GRACE_S, 2**30))
        caller = Caller(job.config, home, Spool(home), job.tasks[0], job.role)
        link.send(_attempt(caller, job.tasks, link))


def _attempt(caller: Caller, tasks: list[Task], link: Link) -> wire.Outcome:
    try:
        with contextlib.ExitStack() as held:
            if commands.waits_its_turn(caller.task):
                with link.interruptible():
                    held.enter_context(disk.lock(caller.conversation.lock))
                    close_interrupted(caller)
            changes.catch_up(caller.home)
            if caller.task.kind == "command":
                reply = commands.run(caller)
                link.send(wire.Joined(caller.ends))
                return wire.Finished(reply)
            return converse(caller, tasks, link)
    except Suspend as suspension:
        return wire.Suspended(suspension.question)
    except Outage as outage:
        return wire.Parked(caller.mask(str(outage)), outage.retry_after)
    except Problem as problem:
        link.send(wire.Joined([task.id for task in tasks]))
        return wire.Finished(caller.task.reply(caller.mask(str(problem)), failed=True))
    except OSError as error:
        if not is_disk_full(error):
            raise
        return wire.Parked("the disk is full", disk_full=True)
