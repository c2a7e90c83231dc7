"""A refusal that nothing explains is answered with less of Turnleaf's, and that holds while it is needed (law 7)."""

import random
from copy import deepcopy
from string import ascii_letters

import pytest

from tests.gateway.strict import OPAQUE, enforce, holds_back, mends_of, photo, refusals_of, traits_of
from tests.rig import ANCHOR, Agent, call, fail, say


def has_our_tools(seen):
    return "ctx_notes" in seen.tools


@pytest.mark.parametrize("stream", [True, False])
def test_added_tools_that_a_plan_refuses_are_left_out_at_the_second_refusal(new_agent, protocol, stream):
    agent = new_agent(protocol, stream=stream)
    refused = enforce(agent, has_our_tools, "You're out of extra usage. Add more and keep going.")
    agent.work("Build.", 100, 100, 100)
    assert len(refused) == 2 and agent.model.last.body == agent.body | {
        agent.dialect.HISTORY: agent.model.last.body[agent.dialect.HISTORY]
    }
    assert "its tools" in holds_back(agent) and refusals_of(agent)[0]["outcome"] == "stepped_back"


def test_a_reset_offers_the_tools_again(agent):
    strict = [True]
    enforce(agent, lambda seen: strict and has_our_tools(seen))
    agent.work("Build.", 100)
    strict.clear()
    assert holds_back(agent)
    [row] = [row for row in agent.server.api("GET", "/limits")["items"] if row["model"] == agent.model.name]
    agent.server.fetch("DELETE", f"/api/limits/{row['id']}", None, {"authorization": f"Bearer {agent.server.token}"})
    agent.ask("Again.")
    assert has_our_tools(agent.model.last) and not holds_back(agent)


def test_if_only_the_briefing_is_refused_the_tools_stay(agent):
    refused = enforce(agent, lambda seen: seen.texts("system") != [agent.system])
    agent.work("Build.", 100, 100, 100)
    assert len(refused) == 4 and has_our_tools(agent.model.last) and "the briefing" in holds_back(agent)


def test_if_only_reminders_are_refused_none_is_sent_again(agent):
    refused = enforce(agent, lambda seen: any("ctx_notes" in part.text for part in seen.parts if part.kind != "system"))
    agent.work("Build.", *[6_000] * 7)
    assert len(refused) == 4 and agent.model.cache_breaks == 0 and "its reminders" in holds_back(agent)


def test_when_tools_come_to_be_refused_their_earlier_calls_go_with_them(agent):
    agent.ask("Note it.", [say("Noting."), call("ctx_notes", op="list")], "Noted.")
    refused = enforce(agent, lambda seen: b"ctx_notes" in seen.raw)
    agent.work("Go on.", 100)
    count = len(refused)
    agent.work("Build.", 100)
    assert len(refused) == count and "Noted." in agent.model.last.text


def test_an_error_that_reads_differently_each_time_still_leads_to_the_cure(agent):
    agent.ask("Hello.")
    enforce(agent, has_our_tools, lambda _: f"Refused. Reference: {''.join(random.choices(ascii_letters, k=12))}")
    assert agent.ask("Again.", "Fine.").text == "Fine."


def test_a_refusal_by_chance_teaches_nothing(agent):
    agent.ask("Hello.")
    assert agent.ask("Again.", fail(400, OPAQUE), "Fine.").text == "Fine."
    assert traits_of(agent) == {} and agent.model.cache_breaks == 0


def test_a_refusal_by_chance_does_not_cost_the_reminders(agent):
    agent.work("Build.", *[6_000] * 7)
    assert "smart-compact reminder" in agent.model.last.text
    assert agent.ask("Again.", fail(400, OPAQUE), "Fine.").text == "Fine."
    assert traits_of(agent) == {} and "smart-compact reminder" in agent.model.last.text


def test_a_refusal_by_chance_does_not_cost_the_window_where_we_add_no_tools(start_server):
    agent = Agent(start_server('[rollover]\nupstreams_without_tools = ["rig"]'))
    agent.work("Build.", 3_000, 3_000, 3_000)
    assert agent.post("rollover")["ok"]
    assert agent.ask("Go on.", fail(400, OPAQUE), "Fine.").text == "Fine."
    assert ANCHOR in agent.model.last.text and mends_of(agent) == []


def test_a_refused_window_gives_way_to_the_agents_own_request(agent):
    agent.work("Build.", 3_000, 3_000, 3_000)
    assert agent.post("rollover")["ok"]
    refused = enforce(agent, lambda seen: ANCHOR in seen.text)
    agent.work("Go on.", 100)
    count, sent = len(refused), deepcopy(agent.hear("And on.").body)
    agent.step()
    assert agent.model.last.body == sent and len(refused) == count and traits_of(agent) == {}
    assert mends_of(agent) == [] and "the agent's own request" in holds_back(agent)


def test_if_nothing_helps_the_agent_gets_the_first_error_and_nothing_is_learned(agent):
    refused = enforce(agent, lambda _: True, lambda seen: "First." if has_our_tools(seen) else "Later.")
    response = agent.hear("Hello.").send()
    assert (response.status, response.json["error"]["message"]) == (400, "First.")
    assert refused[-1].body == agent.body and traits_of(agent) == {}


def test_a_rate_limit_on_the_way_reaches_the_agent_so_that_it_retries(agent):
    response = agent.hear("Hello.").send(fail(400, OPAQUE), fail(429, "Slow down."))
    assert (response.status, response.json["error"]["message"], traits_of(agent)) == (429, "Slow down.", {})


@pytest.mark.parametrize(
    ("status", "wording"),
    [
        (429, "Too many images per minute."),
        (400, "Your credit balance is too low to access the API."),
        (400, "API key not valid. Please pass a valid API key."),
        (403, "Forbidden"),
        (404, "The model `nope` does not exist."),
        (500, "Internal server error"),
        (500, "Expecting value: line 1 column 1 (char 0)"),
        (500, "Could not process the request. See the documentation."),
        (502, "The upstream returned an empty message."),
        (529, "Overloaded"),
        (200, "Overloaded"),
    ],
)
def test_limits_keys_and_outages_pass_unchanged_and_cost_no_call(new_agent, status, wording):
    agent = new_agent().hear("Look.", photo(), photo())
    refused = enforce(agent, lambda _: True, wording, status)
    response = agent.send()
    assert response.status == status and wording in response.text and len(refused) == 1


def test_an_upstream_can_be_set_to_get_none_of_our_tools(start_server):
    agent = Agent(start_server('[rollover]\nupstreams_without_tools = ["rig"]'))
    agent.work("Build.", 3_000, 3_000, 3_000)
    assert agent.post("rollover")["ok"]
    agent.ask("Go on.")
    assert ANCHOR in agent.model.last.text and not any(b"ctx_" in seen.raw for seen in agent.model.seen)
