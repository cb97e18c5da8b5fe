"""Time each feature on a small and a large input. Run: .venv/bin/python -m benchmarks.features"""

import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.fakes.anthropic import use
from tests.world import World

RUNS = 5
# Files in the project, notes, commits in the home, and turns in the chat.
SIZES = {"small": (50, 20, 20, 2), "large": (20_000, 10_000, 10_000, 500)}


def fill_home(world: World, notes: int, commits: int) -> None:
    world.run("log")
    lines = "".join(f"- fact {n} about topic {n * 7919 % 1000}\n" for n in range(notes))
    (world.home / "memory.md").write_text(lines)
    world.run("log")
    script = "".join(
        f"commit refs/heads/main\ncommitter a <a@b> {1_700_000_000 + n} +0000\ndata 1\nx\n"
        + ("" if n else "from refs/heads/main^0\n")
        + f"M 644 inline agents/coder/memory.md\ndata {len(str(n))}\n{n}\n"
        for n in range(commits)
    )
    for command in (["fast-import", "--quiet"], ["reset", "-q", "--hard"]):
        subprocess.run(["git", *command], cwd=world.home, input=script, text=True, check=True)


def measure(world: World, files: int, notes: int, commits: int, turns: int) -> dict[str, float]:
    world.project({f"p{n // 100}/m{n}.py": f"def f{n}():\n    pass\n" * 20 for n in range(files)})
    world.configure(budget={"daily_usd": 10_000})
    fill_home(world, notes, commits)
    numbers = itertools.count()

    def chat(text: str, *answers: object) -> float:
        world.model.will(*answers)
        count, began = len(world.telegram.sent), time.monotonic()
        world.ask(text)
        world.settle()
        world.model.requests.clear()
        return world.telegram.sent[count:][-1].at - began

    def tool(name: str, **arguments: object) -> float:
        return chat("go", use(name, **arguments))

    def shell(*arguments: str) -> float:
        began = time.monotonic()
        world.run(*arguments)
        return time.monotonic() - began

    def median(run: Callable[[], float]) -> float:
        return statistics.median(run() for _ in range(RUNS))

    figures = {"`memcode chat -m`, no gateway": median(lambda: shell("chat", "-m", "hello"))}
    for _ in range(turns):
        chat("tell me more about that, please")
    figures["Telegram: a message"] = median(lambda: chat("hello"))
    chat("/reset")
    figures["Telegram: first write to a project"] = tool("write_file", path="a", content="a")
    features: dict[str, Callable[[], float]] = {
        "Telegram: `write_file`": lambda: tool("write_file", path="a", content=str(next(numbers))),
        "Telegram: `/undo` of that": lambda: chat("/undo"),
        "Telegram: `shell`": lambda: tool("shell", command="true"),
        "Telegram: `read_file`": lambda: tool("read_file", path="p0/m1.py"),
        "Telegram: `search_files`": lambda: tool("search_files", pattern="f49999"),
        "Telegram: `repo_map`": lambda: tool("repo_map"),
        "Telegram: `recall`": lambda: tool("recall", query="topic 12"),
        "Telegram: `/remember`": lambda: chat(f"/remember thing {next(numbers)}"),
        "Telegram: `/why`": lambda: chat("/why fact 7 about"),
        "Telegram: `/status`": lambda: chat("/status"),
        "Telegram: a 100 kB reply": lambda: chat("go", "Some **bold** words here.\n\n" * 3700),
        "`memcode chat -m`, with a gateway": lambda: shell("chat", "-m", "hello"),
        "`memcode remember`": lambda: shell("remember", f"thing {next(numbers)}"),
        "`memcode undo`": lambda: shell("undo"),
        "`memcode why`": lambda: shell("why", "fact 7 about"),
        "`memcode why`, no such note": lambda: shell("why", "never said"),
        "`memcode log`": lambda: shell("log"),
    }
    return figures | {name: median(run) for name, run in features.items()}


def main() -> None:
    columns = []
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            world = World(Path(folder).resolve())
            try:
                columns.append(measure(world, *size))
            finally:
                world.close()
    print("| Feature | Small, ms | Large, ms |\n| --- | ---: | ---: |")
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(f"{1000 * c[name]:,.0f}" for c in columns) + " |")


if __name__ == "__main__":
    main()
