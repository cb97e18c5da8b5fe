"""Everything that the owner has decided, as one value that can be handed to a task."""

import os
from pathlib import Path

from msgspec import Struct

from memcode.config.settings import Settings

MODEL_KEY = "ANTHROPIC_API_KEY"
TELEGRAM_TOKEN = "TELEGRAM_BOT_TOKEN"


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "memcode"


class Config(Struct):
    settings: Settings
    model_key: str = ""
    model_url: str = ""
    telegram_token: str = ""
    secrets: list[str] = []
    first_ids: dict[str, str] = {}
    """For each channel, the first id that its `allow_from` ever had."""
    faults: list[str] = []
    """Why a file is not in force. Its last good content is."""
    ignored: list[str] = []
