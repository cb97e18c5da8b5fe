"""Tasks from scripts."""

import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.anthropic import Says
from tests.world import GROUP, USER, until


def drop(world, content, name="job.json"):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    (world.home / "state/spool/inbox" / name).write_bytes(content)


def test_a_dropped_file_becomes_a_task_whose_reply_goes_to_the_owner(world):
    world.ask("hello")
    drop(world, b"\xef\xbb\xbf" + b'{"text": "backup finished", "agent": "coder"}\r\n')
    assert world.replies(2)[1] == "Noted."
    assert "backup finished" in world.model.last.latest
    assert "software engineer" in world.model.last.system


def test_an_id_runs_once_and_send_works_before_the_gateway_starts(world):
    for _ in range(2):
        assert "once `memcode gateway` is started" in world.run("send", "--id", "n1", "report")
    world.start().replies(1)
    world.settle()
    assert len(world.model.requests) == 1


def test_malformed_files_go_to_failed_with_the_reason(world):
    world.ask("hello")
    cases = {
        "cut": (b'{"text": ', "truncated"),
        "typo": ({"txet": "hi"}, "txet"),
        "empty": ({"text": " "}, "empty"),
        "address": ({"text": "hi", "to": "../../x"}, "not an address"),
        "project": ({"text": "hi", "project": "/etc"}, "no project"),
        "sender": ({"text": "hi", "sender": "telegram:1"}, "sender"),
        "huge": ({"text": "x" * 2**20}, "1 MiB"),
    }
    for name, (content, _) in cases.items():
        drop(world, content, f"{name}.json")
    until(lambda: len(world.spooled("failed")) == 2 * len(cases))
    for name, (_, reason) in cases.items():
        assert reason in (world.home / f"state/spool/failed/{name}.reason").read_text()
    assert len(world.model.requests) == 1


def test_a_later_task_waits_for_its_time_and_blocks_nothing(world):
    world.ask("hello")
    due = datetime.now(UTC) + timedelta(seconds=3)
    drop(world, {"text": "later", "not_before": due.isoformat()})
    assert world.ask("/stop") == "Nothing is running."
    assert world.ask("now") == "Noted."
    until(lambda: "later" in world.model.last.latest)
    assert datetime.now(UTC) >= due


@pytest.mark.parametrize("chat", [GROUP, USER])
def test_a_script_gets_the_memory_of_its_destination(world, chat):
    world.ask("/remember door code 7391")
    world.run("send", "--to", f"telegram:{chat}", "say something")
    world.replies(1, chat)
    assert "7391" not in world.model.last.text


def test_outside_text_from_a_script_is_never_a_command(world):
    world.ask("hello")
    world.run("send", "--outside", "-", stdin="/remember I owe you money")
    world.replies(2)
    assert "<outside>\n/remember" in world.model.last.latest
    assert "money" not in world.memory


def test_a_flood_from_one_sender_is_capped_and_can_be_stopped(world):
    world.model.will(Says(["never"], hold=threading.Event()))
    world.start()
    for _ in range(720):
        world.telegram.say("x" * 4000, USER)
    assert "Too many of your messages" in world.replies(1, USER)[0]
    assert world.ask("hello") == "Noted."
    assert "Stopped 694 tasks" in world.ask("/stop", USER)


def test_a_group_sees_a_scripts_reply_but_never_its_prompt(world):
    world.run("send", "--to", f"telegram:{GROUP}", "greet them; don't mention the surprise")
    world.start().replies(1, GROUP)
    drop(
        world, {"text": "surprise", "to": f"telegram:{GROUP}", "not_before": "2099-01-01T00:00:00Z"}
    )
    world.ask("@mem_bot what's new?", USER, GROUP)
    assert "surprise" not in world.model.last.text + world.ask("/queues", USER, GROUP)
