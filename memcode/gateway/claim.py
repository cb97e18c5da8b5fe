"""The one-time code by which `memcode gateway setup` learns who the owner is."""

import hmac
import secrets
import time
from pathlib import Path

from memcode import disk
from memcode.config.current import config_folder
from memcode.spool.task import Task

MINUTES = 15


def open_claim() -> str:
    code = "".join(secrets.choice("ABCDEFGHJKMNPQRSTUVWXYZ23456789") for _ in range(10))
    disk.write(_file(), code.encode())
    return code


def close_claim() -> bool:
    """Returns whether it was still open."""
    try:
        _file().unlink()
    except FileNotFoundError:
        return False
    return True


def current_code() -> bytes | None:
    try:
        is_fresh = abs(time.time() - _file().stat().st_mtime) < MINUTES * 60
    except FileNotFoundError:
        return None
    return disk.read(_file()) if is_fresh else None


def redeem(task: Task) -> bool:
    """Make the sender the owner if they have sent the code, in a private chat."""
    code, said = current_code(), task.text.removeprefix("/start").strip().upper()
    if not (code and task.reader and hmac.compare_digest(code, said.encode())):
        return False
    from memcode.config import edit

    id = task.sender.partition(":")[2]
    with edit.editing() as document:
        channel = edit.section(document, "channels", task.channel)
        if not isinstance(listed := channel.get("allow_from"), list):
            channel["allow_from"] = [] if listed is None else [listed]
        if id not in map(str, channel["allow_from"]):
            channel["allow_from"].append(id)
        roles = edit.section(channel, "roles")
        roles[next((key for key in roles if str(key) == id), id)] = "admin"
    close_claim()
    return True


def _file() -> Path:
    return config_folder() / "kept" / "claim"
