"""Resting memory over 2,000 turns in 20 chats. Run: .venv/bin/python -m benchmarks.soak"""

import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.fakes.anthropic import use
from tests.world import World

CHATS = range(5001, 5021)


def mebibytes(world: World) -> float:
    try:
        return sum(process.memory_full_info().pss for process in world.processes()) / 2**20
    except psutil.NoSuchProcess:
        return 0


def soak(world: World) -> None:
    world.channel["allow_from"] = list(map(str, CHATS))
    world.configure(budget={"daily_usd": 10_000})
    world.start()
    peak, over = [0.0], threading.Event()

    def watch() -> None:
        while not over.wait(0.05):
            peak[0] = max(peak[0], mebibytes(world))

    threading.Thread(target=watch, daemon=True).start()
    for turns in range(len(CHATS), 2001, len(CHATS)):
        if turns == 1000:
            world.model.will(use("shell", command="yes | head -c 200000000"))
            world.ask("print a lot")
            world.run("gateway", "status")
        for chat in CHATS:
            world.telegram.say(f"message {turns} " * 20, chat)
        world.settle()
        world.model.requests.clear()
        if turns in (200, 2000):
            time.sleep(3)
            print(f"At rest after {turns:,} turns: {mebibytes(world):.1f} MiB")
    over.set()
    print(f"Peak: {peak[0]:.1f} MiB. Replies: {len(world.telegram.sent):,}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        try:
            soak(world)
        finally:
            world.close()


if __name__ == "__main__":
    main()
