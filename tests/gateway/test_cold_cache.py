"""A rollover when the provider's cache has expired."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.plugins.plugin import Plugin
from tests.rig import Agent, Server
from tests.rig.script import filler

PRICES = '[prices]\n"*" = { input = 10, output = 0 }\n'
ON_SQLITE = {"TURNLEAF_DATABASE_URL": ""}


@pytest.fixture(scope="module")
def asking(provider):
    with Server(provider, PRICES, env=ON_SQLITE) as server:
        yield server


@pytest.fixture(scope="module")
def automatic(provider):
    with Server(provider, f"{PRICES}[rollover]\nwhen_cache_is_cold = true\n", env=ON_SQLITE) as server:
        yield server


def pause(server, session, minutes):
    """Let time pass for a session whose cache lasts five minutes."""
    with closing(sqlite3.connect(server.home / "turnleaf.sqlite3", timeout=60)) as archive, archive:
        change = "last_call = ?, cache_seconds = 300, version = version + 1"
        archive.execute(f"UPDATE engine_session SET {change} WHERE name = ?", (time.time() - minutes * 60, session))


def busy(server, steps=8):
    agent = Agent(server, "messages", window=1_000_000)
    agent.work("Build.", *[6_000] * steps)
    return agent


def test_both_costs_are_told_only_once_the_cache_has_surely_expired(asking):
    agent = busy(asking)
    pause(asking, agent.session, 10)
    assert not agent.state()["coldCache"] and agent.state()["coldAt"] == pytest.approx(time.time() + 300, abs=100)
    pause(asking, agent.session, 16)
    state = agent.state()
    assert f"costs ~${state['usedTokens'] / 100_000:.2f}, or ~$0.1" in state["coldCache"]
    assert "The cache has expired" in agent.ask("/turnleaf").text
    agent.ask("Go on.")
    assert (agent.state()["windowNo"], agent.state()["coldCache"]) == (1, "")


@pytest.mark.parametrize(("steps", "minutes", "window"), [(8, 16, 2), (8, 10, 1), (0, 16, 1)])
def test_a_large_window_rolls_over_unasked(automatic, steps, minutes, window):
    agent = busy(automatic, steps)
    pause(automatic, agent.session, minutes)
    agent.ask("Go on.")
    assert agent.state()["windowNo"] == window and "Go on." in agent.model.last.text and not agent.model.invalid


def test_a_plugin_is_told_to_roll_over(automatic):
    plugin = Plugin(automatic, windowTokens=400_000)
    plugin.log.ask("Build.").reply("Building.", filler("build", 40_000))
    plugin.log.usage = 42_000
    plugin.log.reply("Built.").ask("Go on.")
    plugin.call("sync")
    pause(automatic, plugin.session, 16)
    answer = plugin.call("step")
    assert answer["rollover"] == "cold-cache" and "The cache has expired" in answer["line"]
    assert plugin.compact("due")["action"] == "open" and not plugin.call("step")["rollover"]
