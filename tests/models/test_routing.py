import pytest

from memcode.config.settings import Model, Models, Settings
from memcode.models import routing
from memcode.steps.step import Usage

SONNET, OPUS = "claude-sonnet-5-6", "claude-opus-5-6"


@pytest.mark.parametrize(
    ("agent", "text", "used", "model", "effort"),
    [
        ("personal", "thanks!", None, SONNET, "low"),
        ("personal", "plan my week", None, SONNET, "medium"),
        ("personal", "think hard about this offer", None, OPUS, "high"),
        ("coder", "debug the login", SONNET, OPUS, "high"),
        ("coder", "and rename it", OPUS, OPUS, "medium"),
    ],
)
def test_routing_needs_no_model_call(agent, text, used, model, effort):
    assert routing.choose_model(Settings(), agent, "telegram", text, used) == model
    assert routing.choose_effort(Settings(), agent, model, text, None) == effort


def test_prices_count_the_cache_and_can_be_overridden_and_an_unknown_model_is_dear():
    usage = Usage(input=10**6, cache_read=10**6, cache_write=10**6, output=10**6, searches=2)
    assert routing.cost(Settings(), SONNET, usage) == pytest.approx(2 + 0.2 + 2.5 + 10 + 0.02)
    assert routing.cost(Settings(), "new", Usage(output=10**6)) == 40
    cheap = Settings(models=Models(prices={"new": Model(input=0, output=1)}))
    assert routing.cost(cheap, "new", Usage(output=10**6)) == 1
