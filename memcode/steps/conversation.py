"""What is kept for one chat: its choices, its transcripts, and what can be undone."""

import contextlib
from typing import TypeVar

import msgspec
from msgspec import Struct

from memcode import disk
from memcode.home.paths import Home

Row = TypeVar("Row", bound=Struct)

_RECENT_BYTES = 512 * 1024


class Choices(Struct, omit_defaults=True):
    agent: str | None = None
    project: str | None = None
    """An empty name means no project, where None means the default one."""
    footer: bool | None = None
    asked: list[str] = []
    """Codes of the questions put to this chat since anyone last wrote in it."""


class Post(Struct):
    """A message that everyone in a group could read."""

    number: int
    transcript: str
    role: str
    author: str
    text: str


class Effect(Struct, omit_defaults=True):
    """Something that a call changed. A later row for the same call replaces an earlier one."""

    call: str
    task: str
    sender: str
    change: str = ""
    root: str = ""
    before: str = ""
    after: str = ""
    remarks: list[str] = []
    private: list[str] = []
    undone_by: str = ""


class Conversation:
    def __init__(self, home: Home, address: str) -> None:
        self.folder = home.conversations / disk.file_name(address)
        self.lock = self.folder / "lock"
        self.received = self.folder / "received"
        self.sent = self.folder / "sent"

    def choices(self) -> Choices:
        try:
            return msgspec.json.decode(disk.read(self.folder / "chat.json") or b"{}", type=Choices)
        except msgspec.DecodeError:
            return Choices()

    def choose(self, **values: object) -> None:
        changed = msgspec.structs.replace(self.choices(), **values)
        disk.write(self.folder / "chat.json", msgspec.json.encode(changed))

    def posts(self) -> list[Post]:
        return self._recent("posts.jsonl", Post)

    def add_post(self, post: Post) -> None:
        disk.append(self.folder / "posts.jsonl", msgspec.json.encode(post) + b"\n", durable=False)

    def effects(self) -> list[Effect]:
        rows = self._recent("effects.jsonl", Effect)
        return list({(row.task, row.call): row for row in rows}.values())

    def record(self, *effects: Effect) -> None:
        disk.append(self.folder / "effects.jsonl", msgspec.json.Encoder().encode_lines(effects))

    def _recent(self, name: str, kind: type[Row]) -> list[Row]:
        rows = []
        for line in disk.read_lines(self.folder / name, last_bytes=_RECENT_BYTES):
            with contextlib.suppress(msgspec.DecodeError):
                rows.append(msgspec.json.decode(line, type=kind))
        return rows
