"""A kill after every step on disk between receiving a message and sending its reply."""

from pathlib import Path

import pytest

from memcode import disk
from tests.fakes.anthropic import use
from tests.world import git, needs_sandbox, until

SHARDS = 3


def scripted(request):
    name = request.blocks("text")[-1]["text"].split()[-1]
    if request.results:
        return f"finished {name}"
    return [use("remember", text=f"fact {name}."), use("shell", command=f"echo {name} >> ran")]


@pytest.mark.timeout(400)
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("whom", ["tree", "gateway"])
def test_nothing_is_lost_and_no_tool_acts_twice(world, whom, shard):
    needs_sandbox()
    project, plan, steps = world.project(), world.folder / "plan", world.folder / "steps"
    killer = Path(__file__).parents[1] / "killer"
    world.env |= {"PYTHONPATH": str(killer), "KILLER_FOLDER": str(world.folder)}
    world.model.otherwise = scripted
    assert world.ask("do first") == "finished first"
    for at in range(1 + shard, 200, SHARDS):
        world.settle()
        name, earlier = f"job{at}", len(world.model.requests)
        steps.write_text("")
        # Written whole, because the last step of the previous message may be reading it.
        disk.write(plan, f"{at} {whom}".encode(), durable=False)
        world.telegram.say(f"do {name}")
        reply = f"finished {name}"
        until(lambda: not plan.exists() or reply in world.telegram.texts())  # noqa: B023
        if plan.exists():
            until(lambda: not plan.exists() or not world.spooled("outbox"))
        if plan.exists() and len(steps.read_text().splitlines()) < at:
            plan.unlink()
            break
        world.gateway.wait()
        world.start()
        until(lambda: reply in world.telegram.texts())  # noqa: B023
        world.settle()
        where = steps.read_text()
        requests = [request for request in world.model.requests[earlier:] if request.answered]
        assert world.telegram.texts().count(reply) == 1, where
        assert len(requests) == 2, where
        assert world.memory.count(f"fact {name}.") == 1, where
        runs = (project / "ran").read_text().split().count(name)
        assert runs == 1 or (runs == 0 and "unknown" in requests[-1].results[1]), where
    assert at > 20, "the scenario should have many steps"
    subjects = world.run("log", "--count", 200)
    facts = [line.removeprefix("- ") for line in world.memory.splitlines() if "fact" in line]
    assert [subjects.count(f"Remember: {fact}") for fact in facts] == [1] * len(facts)
    assert "by hand" not in subjects
    git(world.home, "fsck", "--no-dangling")
