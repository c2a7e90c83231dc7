"""Each upstream call is on its session's bill."""

import json

import pytest

from tests.rig import Agent, Server, call, fail, raw, say

PRICES = '[prices]\n"priced-*" = { input = 1000, output = 0 }\n"dear-*" = { input = 5000, output = 0 }\n'


@pytest.fixture(scope="module")
def server(provider):
    with Server(provider, PRICES) as server:
        yield server


def bill(agent):
    return next(row for row in agent.server.api("GET", "/sessions")["items"] if row["id"] == agent.session)


def sent(model):
    return sum(seen.tokens for seen in model.seen)


def test_hidden_rounds_titles_and_each_calls_own_model_are_priced(server, protocol):
    agent = Agent(server, protocol, family="priced")
    agent.work("Build.", 2_000)
    agent.use("ctx_notes", op="write", text="Built.")
    history, tools, agent.history, agent.tools = agent.history, agent.tools, [], []
    agent.ask("Generate a title for this chat.", "Building")
    cheap, agent.history, agent.tools = agent.model, history, tools
    agent.switch_model(family="dear").ask("Go on.")
    assert bill(agent)["costUsd"] == pytest.approx((sent(cheap) + 5 * sent(agent.model)) / 1000)


def test_an_unknown_price_is_unknown_and_a_partial_bill_says_so(server):
    agent = Agent(server)
    agent.ask("Hello.")
    assert bill(agent)["costUsd"] is None and "cost is unknown" in agent.ask("/turnleaf").text
    agent.switch_model(family="priced").ask("Go on.")
    assert bill(agent)["unpricedCalls"] == 1 and "leaves out 1 call" in agent.ask("/turnleaf").text


def test_the_estimate_for_the_whole_history_is_near_what_that_costs(server):
    managed, whole = (Agent(server, family="priced", window=200_000) for _ in range(2))
    managed.headers["x-turnleaf-budget"] = "16k"
    for agent in (managed, whole):
        agent.work("Build.", *[2_000] * 20)
    assert bill(managed)["wholeCostUsd"] == pytest.approx(bill(whole)["costUsd"], rel=0.05)
    assert (
        bill(managed)["costUsd"] < bill(whole)["costUsd"] / 2 and bill(whole)["wholeCostUsd"] == bill(whole)["costUsd"]
    )
    assert "an estimate that counts no extra re-reading" in managed.ask("/turnleaf").text


def test_cache_writes_and_searches_are_priced_and_the_last_round_sets_the_meter(server):
    usage = {
        "input_tokens": 1_000,
        "cache_read_input_tokens": 2_000,
        "cache_creation_input_tokens": 3_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1_000},
        "output_tokens": 100,
        "server_tool_use": {"web_search_requests": 2},
        "iterations": [{"type": "message", "input_tokens": size, "output_tokens": 50} for size in (2_500, 3_500)],
    }
    reply = {"content": [{"type": "text", "text": "Found."}], "stop_reason": "end_turn", "usage": usage}
    agent = Agent(server, "messages", stream=False)
    agent.model = server.provider.model("claude-sonnet-4-5")
    agent.hear("Search.").send(raw(json.dumps(reply), content_type="application/json"))
    expected = (1_000 * 3 + 2_000 * 0.3 + 2_000 * 3.75 + 1_000 * 6 + 100 * 15) / 1e6 + 0.02
    assert (bill(agent)["costUsd"], agent.state()["usedTokens"]) == (pytest.approx(expected), 3_550)


def test_a_refusal_is_free_and_a_reply_that_broke_off_is_not(server):
    agent = Agent(server, "messages", family="priced").hear("Hello.")
    agent.send(fail(503, "Busy."))
    assert bill(agent)["costUsd"] is None
    agent.send([say("Hel"), fail(200, "Overloaded.")])
    agent.step(call("bash"))
    assert bill(agent)["costUsd"] == pytest.approx(2 * agent.model.last.tokens / 1000)


def test_a_call_that_passes_through_is_charged_too(server):
    agent = Agent(server, "responses", family="priced")
    agent.fields = {"previous_response_id": "resp_1"}
    agent.ask("Hello.")
    assert bill(agent)["costUsd"] == pytest.approx(sent(agent.model) / 1000)
