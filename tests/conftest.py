"""Fixtures for tests that go through the front door. Most share one server; tests/rig/ keeps them apart."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.rig", "tests.gateway.strict")

from hypothesis import HealthCheck, settings  # noqa: E402

from tests.rig import DIALECTS, Agent, Provider, Server  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="session")
def server(provider):
    """With the default settings. Do not stop it, and expect other tests' sessions in it."""
    with Server(provider) as server:
        yield server


@pytest.fixture
def start_server(provider):
    """Starts servers for this test alone: `start_server(config, env=…, args=…)`."""
    with ExitStack() as servers:
        yield lambda *config, **options: servers.enter_context(Server(provider, *config, **options))


@pytest.fixture(params=DIALECTS)
def protocol(request):
    return request.param


@pytest.fixture
def agent(server, protocol):
    """One on each protocol, with a 64k window that Turnleaf knows."""
    agent = Agent(server, protocol)
    yield agent
    assert not agent.model.invalid
