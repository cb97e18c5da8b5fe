"""Which model answers a turn, how hard it thinks, and what that costs."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from memcode.config.settings import Model, Settings, Tier
from memcode.steps.step import Usage

_CACHE_READ, _CACHE_WRITE = 0.1, 1.25
_EFFORT = {"off": "low", "medium": "medium", "high": "high"}
_ASKS_FOR_DEPTH = re.compile(r"\bthink (hard|carefully|deeply)|\bin depth\b|\bthoroughly\b", re.I)
_HARD_WORK = re.compile(
    r"\b(debug|refactor|architect|investigate|prove|root cause|traceback)|```", re.I
)
_SMALL_TALK = re.compile(r"\W*(hi|hey|hello|thanks|thank you|good (morning|night))\W*", re.I)


class _Known(Struct):
    search_usd: float
    tiers: dict[Tier, str]
    prices: dict[str, Model]


_KNOWN = msgspec.toml.decode(Path(__file__).with_name("models.toml").read_bytes(), type=_Known)


def of_tier(settings: Settings, tier: Tier) -> str:
    return (_KNOWN.tiers | settings.models.tiers)[tier]


def describe(settings: Settings, model: str) -> Model:
    """A model with no known price counts as the dearest, so that the budget still binds."""
    prices = _KNOWN.prices | settings.models.prices
    dearest = max(prices.values(), key=lambda known: known.output)
    return prices.get(model) or Model(dearest.input, dearest.output, effort=False)


def choose_model(settings: Settings, agent: str, channel: str, text: str, used: str | None) -> str:
    """`used` is the model of the transcript so far. Leaving it would throw its cache away."""
    if pinned := settings.agent(agent).model:
        return pinned
    if tier := settings.channel(channel).tier:
        return of_tier(settings, tier)
    strong = of_tier(settings, "strong")
    specialist = settings.agent_type(agent) != "assistant"
    if used == strong or _ASKS_FOR_DEPTH.search(text) or (specialist and _HARD_WORK.search(text)):
        return strong
    return of_tier(settings, "standard")


def choose_effort(
    settings: Settings, agent: str, model: str, text: str, used: str | None
) -> str | None:
    if pinned := settings.agent(agent).reasoning:
        return _EFFORT[pinned]
    if not describe(settings, model).effort:
        return None
    if used == "high" or _ASKS_FOR_DEPTH.search(text) or _HARD_WORK.search(text):
        return "high"
    return "low" if used != "medium" and _SMALL_TALK.fullmatch(text[:200]) else "medium"


def fallback(settings: Settings, model: str) -> str:
    choices = (settings.models.fallback, of_tier(settings, "standard"), of_tier(settings, "strong"))
    return next((choice for choice in choices if choice and choice != model), model)


def context_limit(settings: Settings, model: str) -> int:
    """Tokens at which to compact, leaving room for the compaction itself."""
    return min(settings.limits.context_tokens, describe(settings, model).context * 3 // 4)


def cost(settings: Settings, model: str, usage: Usage) -> float:
    price = describe(settings, model)
    sent = usage.input + usage.cache_read * _CACHE_READ + usage.cache_write * _CACHE_WRITE
    tokens = (sent * price.input + usage.output * price.output) / 1e6
    return tokens + usage.searches * _KNOWN.search_usd
