from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.agents.real")

from tests.agents.real import RealAgent  # noqa: E402
from tests.rig import Provider, Server  # noqa: E402


@pytest.fixture
def real(tmp_path):
    """`real(kind)` sets up a real agent, with a provider and a server to itself, since it picks its own model."""
    with ExitStack() as stack:

        def set_up(kind, window=200_000, config="", server=Server, gateway=None):
            provider = stack.enter_context(Provider())
            server = stack.enter_context(server(provider, f'{config}\n[windows]\n"*" = {window}\n'))
            return RealAgent(kind, server, tmp_path, window, gateway)

        yield set_up
