import pytest
from hypothesis import HealthCheck, settings

from tests.world import World

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path.resolve())
    yield world
    world.close()
    if world.gateway:
        print(world.output)
    assert not world.model.refused
    log = world.home / "state/gateway.log"
    assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def scratch_home(tmp_path, monkeypatch):
    """For tests that call memcode in their own process."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / ".config/memcode").mkdir(parents=True)
    return tmp_path
