"""History is given up only on evidence, and limits are learned from what a provider refuses and takes."""

import json
from urllib.parse import unquote

import pytest

from tests.gateway.test_rescue import NO_NUMBERS, talked
from tests.rig import call, fail, filler, raw, stop

BUSY = fail(500, "Context size has been exceeded.")
NOTICE = "⚠️ Turnleaf: "


def test_a_rescue_that_does_not_help_leaves_the_session_as_it_was(new_agent, protocol):
    agent = new_agent(protocol)
    agent.work("Build.", *[3_000] * 8)
    whole = agent.model.last
    agent.model.otherwise = BUSY
    assert agent.hear("Go on.").send().status == 500 and agent.model.last.tokens < whole.tokens / 2
    agent.step("Alive.")
    assert agent.model.last.extends(whole) and (agent.state()["windowNo"], agent.state()["windowTokens"]) == (1, 64_000)


def test_a_server_fault_well_inside_the_window_is_first_sent_again_whole(new_agent):
    agent = new_agent()
    agent.work("Build.", *[3_000] * 8)
    assert agent.ask("Go on.", BUSY, "Alive.").text == "Alive."
    assert agent.model.last.raw == agent.model.seen[-2].raw and agent.state()["windowNo"] == 1


def test_two_walks_open_one_window(new_agent):
    agent = talked(new_agent(window=8_000, told=False, overflow=NO_NUMBERS), turns=10).preload("Build.", *[600] * 90)
    agent.ask("Go on.")
    assert (len(agent.model.overflows), agent.state()["windowNo"]) == (2, 2)


def test_the_agents_retry_gets_further_than_a_rescue_that_ran_out_of_attempts(new_agent, start_server):
    server = start_server("[rescue]\nmax_attempts_per_turn = 1")
    agent = new_agent(on=server, window=8_000, told=False, overflow=NO_NUMBERS)
    agent.preload("Build.", *[600] * 90).hear("Go on.")
    statuses = [agent.send().status for _ in range(2)]
    assert statuses == [400, 200] and agent.state()["windowNo"] == 2


def test_an_overflow_without_a_number_is_not_run_into_again(new_agent):
    agent = new_agent(window=16_000, told=False, overflow=NO_NUMBERS)
    agent.work("Build.", *[1_000] * 45)
    assert len(agent.model.overflows) == 1 and 14_000 < agent.state()["windowTokens"] <= 16_000
    assert "the largest request taken" in agent.ask("/rescue status").text


def test_a_bound_cuts_nothing_and_rises_with_what_is_taken(new_agent):
    agent, paste = new_agent(window=16_000, told=False, overflow=NO_NUMBERS), filler("paste", 30_000)
    agent.work("Build.", *[1_000] * 17)
    agent.model.window = 100_000
    agent.ask(paste)
    assert paste in agent.model.last.text and agent.state()["windowTokens"] == 196_608


def test_a_refusal_below_what_was_taken_before_teaches_no_bound(new_agent):
    first, second = new_agent(told=False).preload("Build.", *[3_000] * 12), talked(new_agent())
    first.ask("Go on.")
    second.model = first.model
    second.ask("Go on.", NO_NUMBERS, "Alive.")
    assert second.state()["windowTokens"] == 196_608


def test_an_empty_reply_in_a_nearly_empty_window_passes_as_it_is(new_agent, protocol):
    agent = new_agent(protocol, window=1_000_000)
    reason = {"chat": "length", "messages": "max_tokens", "responses": "max_output_tokens"}[protocol]
    assert agent.hear(filler("contract", 10_000)).send(stop(reason)).status == 200
    assert (len(agent.model.seen), agent.state()["windowNo"]) == (1, 1)


def test_a_silent_overflow_that_nothing_helps_reaches_the_agent_as_an_overflow(new_agent):
    agent = new_agent("messages", window=16_000, told=False, overflow=stop("model_context_window_exceeded"))
    agent.system = filler("rules", 20_000)
    response = agent.hear("Hello.").send()
    assert response.status == 400 and "prompt is too long" in response.text


@pytest.mark.parametrize("stream", [True, False])
def test_a_cut_request_keeps_what_fits_and_only_the_person_is_told(new_agent, protocol, stream):
    agent = new_agent(protocol, window=32_000, stream=stream)
    answer = agent.ask(filler("contract", 60_000), call("bash"), "Looks fine.")
    assert 22_000 < agent.model.last.tokens < 32_000
    assert answer.text.startswith(NOTICE) and answer.text.endswith(".\n\nLooks fine.") and answer.text.count("\n") == 2
    assert agent.ask("Thanks.", "Welcome.").text == "Welcome."
    assert NOTICE not in agent.model.last.text and agent.model.cache_breaks == 0
    assert agent.archived().count("Looks fine.") == 1 and not any(NOTICE in text for text in agent.archived())


def test_a_request_that_only_turnleafs_estimate_finds_too_long_goes_whole(new_agent):
    agent, paste = new_agent(window=32_000), filler("contract", 30_000)
    assert agent.ask(paste, "Fine.").text == "Fine." and paste in agent.model.last.text


@pytest.mark.parametrize("fields", [{"response_format": {"type": "json_object"}}, {}], ids=["asked for", "volunteered"])
def test_a_reply_that_a_program_parses_has_the_notice_in_a_header_alone(new_agent, fields):
    agent, said = new_agent(window=16_000, stream=False), '"fine"' if fields else '{"verdict": "fine"}'
    agent.fields = fields
    response = agent.hear(filler("contract", 30_000)).send(said)
    assert response.json["choices"][0]["message"]["content"] == said
    assert "of 120,000 characters" in unquote(response.headers["x-turnleaf-notice"])


def test_an_overflow_in_a_chunk_with_keys_of_its_own_is_rescued(new_agent):
    chunk = {"choices": None, "error_type": "400", "error_message": "The maximum context length is 16000 tokens."}
    agent = talked(new_agent(window=16_000, told=False, overflow=raw(f"data: {json.dumps(chunk)}\n\n")))
    assert agent.ask("Go on.", "Alive.").text == "Alive."


@pytest.mark.parametrize(("turns", "windows"), [(10, 1), (80, 2)], ids=["max_tokens", "history"])
def test_where_the_server_stops_counting_turnleafs_own_count_tells_what_is_too_large(new_agent, turns, windows):
    complaint = (
        "This model's maximum context length is 32000 tokens. However, you requested 30000 output tokens and your "
        "prompt contains at least 2001 input tokens, for a total of at least 32001 tokens."
    )
    agent = talked(new_agent(window=32_000, told=False, counts_output=True, overflow=fail(400, complaint)), turns)
    agent.fields = {"max_tokens": 30_000}
    agent.work("Go on.", 500, 500)
    assert agent.state()["windowNo"] == windows and len(agent.model.overflows) <= windows


def ceiling(reserve=0):
    complaint = "Request too large on tokens per minute (TPM): Limit 16000, Requested {}, please reduce it."
    return lambda seen: fail(413, complaint.format(seen.tokens + reserve))


def test_an_accounts_ceiling_acts_as_a_budget(new_agent):
    agent = talked(new_agent(window=200_000, overflow=ceiling()))
    agent.model.window = 16_000
    agent.work("Go on.", *[1_000] * 30)
    state = agent.state()
    assert (len(agent.model.overflows), state["fullTokens"], state["windowTokens"]) == (1, 16_000, 200_000)


def test_a_ceiling_that_counts_max_tokens_costs_no_history(new_agent):
    agent = talked(new_agent(window=200_000, counts_output=True, overflow=ceiling(32_000)), turns=5)
    agent.model.window, agent.fields = 16_000, {"max_tokens": 32_000}
    agent.work("Go on.", 1_000, 1_000)
    assert (len(agent.model.overflows), agent.state()["windowNo"]) == (1, 1)


def test_usage_that_a_provider_has_summed_is_not_believed(new_agent, protocol):
    agent = new_agent(protocol, window=200_000)
    agent.work("Build.", 20_000)
    agent.model.reports = lambda tokens: 3 * tokens
    agent.ask("Search the web.")
    assert agent.state()["usedTokens"] == pytest.approx(agent.model.last.tokens, rel=0.02)


def test_deferred_tools_are_not_counted(new_agent):
    agent = new_agent("messages", reports=lambda tokens: 0)
    tool = {"description": filler("manual", 1_000), "input_schema": {"type": "object"}, "defer_loading": True}
    agent.fields = {"tools": [tool | {"name": f"remote_{n}"} for n in range(30)]}
    agent.ask("Hello.")
    assert agent.state()["usedTokens"] < 2_000
