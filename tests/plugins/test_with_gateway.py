"""A session with both doors: its window has one owner, and its archive one source."""

import json
import time

import pytest

from engine.archive import plugin_state
from engine.archive.models import Session
from engine.tools import specs
from tests.logs.writers import Pi
from tests.plugins.plugin import Plugin
from tests.rig import ANCHOR, Agent

SIGNED_IN = {"anthropic-beta": "claude-code-20250219, oauth-2025-04-20"}


@pytest.fixture
def plugin(agent):
    plugin = Plugin(agent.server, Pi(agent.session), gateway=True, budget=16_000)
    plugin.call("step")
    return plugin


def test_the_gateway_adds_nothing_and_leaves_the_window_to_the_plugin(agent, plugin):
    agent.work("Read every part.", *[2000] * 9)
    assert agent.model.last.tools == agent.tools
    assert "[smart-compact" not in json.dumps(agent.model.last.body)
    assert (plugin.call("step")["rollover"], plugin.listed()["door"]) == ("pressure", "both")

    before, window = agent.archived(), plugin.call("compact", trigger="due")["window"]
    kept = agent.history[next(i for i, item in enumerate(agent.history) if window["callId"] in str(item)) :]
    agent.history = [*agent.dialect.user(window["text"]), *kept]
    agent.ask("Go on.", "Going.")
    assert agent.model.last.text.count(ANCHOR) == 1
    assert agent.model.last.text.count("Read every part.") == window["text"].count("Read every part.")
    assert agent.archived() == [*before, window["text"], "Go on.", "Going."]
    assert (agent.state()["windowNo"], plugin.call("step")["rollover"]) == (2, None)


def test_the_gateway_still_rescues_a_refused_request(agent, plugin):
    agent.switch_model(window=16_000, told=False)
    agent.work("Read every part.", *[3000] * 7)
    assert agent.state()["windowNo"] > 1
    assert "Rescued" in plugin.call("sync")["notices"][0]["text"]


def test_new_context_from_a_plugins_tool_reaches_a_gateway_that_owns_the_window(agent):
    plugin = Plugin(agent.server, Pi(agent.session), gateway=True, owns=[])
    agent.work("Read.", *[3000] * 6)
    assert plugin.uses("new_context")["rollover"] is None
    agent.ask("Go on.", "Going.")
    assert ANCHOR in agent.model.last.text


def test_tools_that_a_request_brings_from_a_plugin_are_the_ones_named(server):
    agent = Agent(server, "messages")
    ours = [specs.HISTORY, specs.NOTES]
    agent.fields = {"tools": [{"name": f"x_{t.name}", "description": t.description, "input_schema": {}} for t in ours]}
    agent.work("Read.", 3000, 3000)
    agent.post("rollover")
    agent.ask("Go on.", "Going.")
    assert agent.model.last.tools == ["x_ctx_history", "x_ctx_notes"]
    assert "Recall: x_ctx_history" in agent.model.last.text


def test_the_gateway_takes_over_from_a_plugin_that_is_gone():
    session = Session()
    plugin_state.update(session, heard=time.time() - plugin_state.LEASE_SECONDS - 1, duties=tuple(plugin_state.Duty))
    plugin_state.note_gateway(session, is_loaded=True)
    assert plugin_state.plugin_of(session).duties
    plugin_state.note_gateway(session, is_loaded=False)
    assert not plugin_state.plugin_of(session).duties


def test_a_subscriptions_request_gets_no_tool_nor_system_text_and_is_told_of_none(server):
    agent = Agent(server, "messages", window=16_000)
    agent.headers |= SIGNED_IN
    agent.work("Read every part.", *[2000] * 12)
    assert ANCHOR in agent.model.last.text
    for seen in agent.model.seen:
        assert (seen.tools, seen.body["system"]) == (agent.tools, agent.body["system"])
        assert not any(name in seen.text for name in specs.BY_NAME)


def test_a_search_does_not_find_its_own_call(server):
    plugin = Plugin(server)
    plugin.log.ask("Look it up.").reply("Looking.", "No hit for zanzibar.")
    plugin.log.rows[-2]["message"]["content"][-1] |= {
        "name": "mcp__turnleaf__ctx_history",
        "arguments": {"query": "zanzibar"},
    }
    assert "seq" not in plugin.uses("ctx_history", op="search", query="zanzibar")["text"]
