"""Local servers, whose context is a setting, and which cut or fail where a hosted provider would state its limit."""

import json

import pytest

from tests.rig import ANCHOR, Provider, Server, call, fail, filler, raw, stop, think

LISTINGS = {
    "/api/ps": lambda name, size: {"models": [{"name": name, "context_length": size}]},
    "/props": lambda _, size: {"default_generation_settings": {"n_ctx": size}},
    "/api/v0/models": lambda name, size: {"data": [{"id": name, "state": "loaded", "loaded_context_length": size}]},
    "/v1/models": lambda name, size: {"data": [{"id": name, "max_model_len": size}]},
}


@pytest.fixture
def local():
    """A server whose provider has not been asked for its models yet."""
    with Provider() as provider, Server(provider) as server:
        yield server


def serve(agent, size, path="/api/ps"):
    listing = json.dumps(LISTINGS[path](agent.model.name, size))
    agent.server.provider.routes[path] = raw(listing, content_type="application/json")


@pytest.mark.parametrize("path", LISTINGS)
def test_windows_keep_within_the_listed_size_and_follow_a_new_one(local, new_agent, path):
    agent = new_agent(on=local, window=10**6, told=False)
    serve(agent, 8_000, path)
    agent.work("Build.", *[1_500] * 10)
    assert max(seen.tokens for seen in agent.model.seen) < 8_000 == agent.state()["windowTokens"]
    serve(agent, 32_000, path)
    agent.ask("Go on.")
    assert agent.state()["windowTokens"] == 32_000


def test_a_server_that_lists_its_models_is_local_whatever_it_is_called(local, new_agent):
    agent = new_agent(on=local, told=False)
    agent.headers["x-turnleaf-project"] = "/srv/shop"
    serve(agent, 8_000)
    agent.ask("Hello.")
    assert "local model" in agent.ask("/turnleaf").text


def test_the_person_is_told_if_the_system_prompt_does_not_fit(local, new_agent):
    agent = new_agent(on=local, told=False)
    agent.system = filler("rules", 6_000)
    serve(agent, 4_096)
    assert "OLLAMA_CONTEXT_LENGTH" in agent.ask("Hello.", "Hi.").text
    agent.ask("And?")
    assert "OLLAMA" not in agent.model.last.text


def test_our_tools_never_tip_a_request_over(local, new_agent):
    agent = new_agent(on=local, told=False)
    agent.system = filler("rules", 3_300)
    serve(agent, 4_096)
    agent.ask("Hello.", "Hi.")
    assert agent.model.last.tools == agent.tools and "no room for Turnleaf's tools" in agent.ask("/turnleaf").text


@pytest.mark.parametrize("history", [0, 30_000], ids=["as it grows", "at once"])
def test_a_silent_cut_teaches_the_size_and_is_told_once(new_agent, history):
    agent = new_agent(window=10**6, told=False, reports=lambda tokens: min(tokens, 8_192))
    if history:
        agent.preload("Read.", *[history // 10] * 10)
    replies = [agent.work(f"Shelf {n}.", 800).text for n in range(20)]
    assert all(seen.tokens <= 8_192 for seen in agent.model.seen[-12:]) and ANCHOR in agent.model.last.text
    assert agent.state()["windowTokens"] == 8_192 and sum("cut the last prompt" in text for text in replies) <= 1


@pytest.mark.parametrize("fields", [{}, {"max_tokens": 32_000}])
def test_a_stop_after_a_few_thoughts_is_an_overflow(new_agent, fields):
    agent = new_agent(window=10**6, told=False).preload("Build.", *[3_000] * 10)
    agent.fields = fields
    agent.model.otherwise = lambda seen: [think("Next I should"), stop("length")] if seen.tokens > 29_000 else "Alive."
    assert agent.ask("Go on.").text == "Alive." and agent.state()["windowNo"] == 2


def test_long_thoughts_that_use_up_the_reply_are_no_overflow(new_agent):
    agent = new_agent(window=10**6, told=False).preload("Build.", 3_000, 3_000)
    assert agent.ask("Go on.", [think(filler("hmm", 4_000)), stop("length")]).stop == "length"
    assert len(agent.model.seen) == 1


def test_a_500_that_only_large_requests_get_is_an_overflow(new_agent):
    agent = new_agent(window=8_000, told=False, overflow=fail(500, "no user query found in messages"))
    agent.work("Build.", *[1_500] * 12)
    assert len(agent.model.overflows) == 2 and agent.state()["windowTokens"] <= 8_000


def test_a_passing_500_costs_no_history(new_agent):
    agent = new_agent(told=False)
    agent.ask("Build.", call("bash", result=filler("log", 5_000)), fail(500, "runner crashed"), "Built.")
    assert agent.state()["windowNo"] == 1
