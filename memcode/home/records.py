"""Markdown files with front matter: reading, rewriting, and a cache of what was parsed."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from memcode import disk
from memcode.errors import Problem
from memcode.home.paths import Home

Kind = TypeVar("Kind", bound=msgspec.Struct)


def decode(content: bytes | None, name: object) -> str:
    try:
        return io.StringIO((content or b"").decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Problem(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse(content: bytes | None, name: object) -> tuple[Any, str]:
    """The front matter, comments included, and the prose."""
    # Imported here because a turn finds unchanged records in the cache.
    from frontmatter.default_handlers import YAMLHandler
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text, handler = decode(content, name).lstrip(), YAMLHandler()
    if not handler.detect(text):
        return {}, text
    try:
        head, body = handler.split(text)
        fields = YAML().load(head) or {}
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise Problem(
            f"{name}:{mark.line + 1 if mark else 1}: {cause}. Put quotes around text with a colon."
        ) from None
    except ValueError:
        raise Problem(f"{name}:1: the front matter is unreadable or has no closing ---.") from None
    if not isinstance(fields, Mapping):
        raise Problem(f'{name}:2: the front matter must be "key: value" lines.')
    return fields, body.lstrip("\n")


def rewrite(content: bytes | None, name: object, fields: Mapping[str, object], body: str) -> bytes:
    """Set some fields and the prose. Comments and other keys stay."""
    from ruamel.yaml import YAML

    merged, _ = parse(content, name)
    merged.update(fields)
    yaml = YAML()
    yaml.width = 4096
    yaml.dump(merged, head := io.StringIO())
    return f"---\n{head.getvalue()}---\n\n{body.strip()}\n".encode()


def front_matter(
    home: Home, paths: Sequence[Path], kind: type[Kind]
) -> tuple[dict[Path, Kind], list[str]]:
    """Each file's checked front matter, and what is wrong with the files that have none."""
    found: dict[Path, Kind] = {}
    faults = []
    for path, (fields, fault) in _parsed(home, paths).items():
        try:
            if not fault:
                found[path] = msgspec.json.decode(fields, type=kind)
        except msgspec.ValidationError as error:
            fault = f"{path}:1: {error}."
        if fault:
            faults.append(fault)
    return found, faults


def _parsed(home: Home, paths: Sequence[Path]) -> dict[Path, tuple[bytes, str]]:
    if not paths:
        return {}
    import sqlite3

    file = home.state / "cache" / "records.sqlite"
    if not file.exists():
        disk.write(file, b"", durable=False)
    stamps = {path: f"{(s := path.stat()).st_mtime_ns} {s.st_size} {s.st_ino}" for path in paths}
    result = {}
    try:
        with contextlib.closing(sqlite3.connect(file)) as cache, cache:
            cache.execute("create table if not exists parsed(path primary key, stamp, head, fault)")
            for path, stamp in stamps.items():
                query = "select head, fault from parsed where path = ? and stamp = ?"
                if not (row := cache.execute(query, (bytes(path), stamp)).fetchone()):
                    row = _parse_file(path)
                    values = (bytes(path), stamp, *row)
                    cache.execute("replace into parsed values (?, ?, ?, ?)", values)
                result[path] = row
    except sqlite3.Error:
        file.unlink(missing_ok=True)
        return {path: _parse_file(path) for path in paths}
    return result


def _parse_file(path: Path) -> tuple[bytes, str]:
    try:
        fields, _ = parse(path.read_bytes(), path)
        return msgspec.json.encode({str(k): v for k, v in fields.items()}, enc_hook=str), ""
    except (Problem, OSError) as fault:
        return b"", str(fault)
