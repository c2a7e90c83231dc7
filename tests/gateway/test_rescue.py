"""A session that the provider refuses comes back to life in the same request."""

import json

import pytest

from tests.rig import ANCHOR, call, fail, filler, image, raw, say, stop

pytestmark = pytest.mark.quick

NO_NUMBERS = raw('{"error":{"code":"1261","message":"Prompt 超长"}}', status=400, content_type="application/json")


def talked(agent, turns=40, tokens=600):
    """A history with no tool output in it."""
    for turn in range(turns):
        agent.hear(f"Question {turn} of {agent.session[-6:]}.").recall(say(filler(f"answer{turn}", tokens)))
    return agent


@pytest.fixture
def stuck(new_agent):
    """Makes agents whose 16k window Turnleaf does not know."""
    return lambda protocol="chat", **traits: new_agent(protocol, window=16_000, told=False, **traits)


def receipt_of(agent):
    return agent.server.api("GET", f"/sessions/{agent.session}/windows")["items"][-1]["receipt"]


def limit_of(agent):
    return next((row for row in agent.server.api("GET", "/limits")["items"] if row["model"] == agent.model.name), None)


@pytest.mark.parametrize("stream", [True, False])
def test_a_stuck_sessions_next_message_simply_works(stuck, protocol, stream):
    agent = stuck(protocol, stream=stream).preload("FIRST", *[2_000] * 30)
    assert agent.ask("NEWEST", "Alive.").text == "Alive."
    seen = agent.model.last
    assert "FIRST" in seen.text and "NEWEST" in seen.text and seen.tokens <= 0.75 * 16_000
    agent.ask("Next.")
    assert len(agent.model.overflows) == 1 and agent.model.cache_breaks == 0
    assert (agent.state()["windowNo"], agent.state()["windowTokens"]) == (2, 16_000)
    assert sum(len(text) == 8_000 for text in agent.archived()) == 30
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] == "context-overflow"


def test_t1_points_to_old_outputs_which_the_model_can_read_again(stuck, protocol):
    agent = stuck(protocol).preload("Build.", filler("OLD", 1_700), *[2_000] * 8)
    agent.ask("Go on.")
    results = agent.model.last.texts("result")
    assert "seq 3" in results[0] and len(results[-1]) == 8_000 and ANCHOR not in agent.model.last.text
    assert "OLD 99:" in agent.use("ctx_history", op="read", seq=3)


def test_t2_rolls_over_where_there_is_no_output_to_drop(stuck, protocol):
    agent = talked(stuck(protocol))
    agent.ask("Go on.")
    assert f"{ANCHOR}2" in agent.model.last.text and "have the agent compact: taken" in receipt_of(agent)


@pytest.mark.parametrize("where", ["request", "result", "arguments"])
def test_t4_cuts_one_huge_text_to_its_head_and_tail(stuck, protocol, where):
    agent, huge = stuck(protocol), f"HEAD {filler('huge', 100_000)} TAIL"
    agent.hear(huge if where == "request" else "Read it.")
    if where != "request":
        agent.recall(call("bash", result=huge) if where == "result" else call("bash", command=huge))
    agent.step()
    seen = agent.model.last.text
    assert "HEAD" in seen and "TAIL" in seen and "seq" in seen and any(len(t) >= len(huge) for t in agent.archived())
    agent.ask("Thanks.")
    assert len(agent.model.overflows) == 1 and agent.model.cache_breaks == 0


@pytest.mark.parametrize("source", ["user", "tool"])
def test_t4_leaves_out_images_that_alone_cannot_fit(new_agent, source):
    agent, images = new_agent("responses", window=4_000), [image() for _ in range(9)]
    agent.hear("Compare these.", *(images if source == "user" else []))
    if source == "tool":
        agent.recall(*(call("read", result=each) for each in images))
    agent.step()
    assert "Compare these." in agent.model.last.text and "archived whole at seq" in agent.model.last.text


def test_t4_cuts_an_attached_document(new_agent):
    agent = new_agent("messages", window=8_000).hear("Sum this up.")
    source = {"type": "text", "media_type": "text/plain", "data": filler("page", 20_000) + "THE-END"}
    agent.history[-1]["content"].append({"type": "document", "source": source})
    agent.step()
    assert "THE-END" in agent.model.last.texts("user")[-1]


@pytest.mark.parametrize(
    "refusal",
    [
        NO_NUMBERS,
        fail(500, "the request exceeds the available context size"),
        fail(200, "Your input exceeds the context window of this model.", "context_length_exceeded"),
        "stop reason",
    ],
    ids=["chinese", "500", "in a stream", "stop reason"],
)
@pytest.mark.parametrize("stream", [True, False])
def test_an_overflow_without_numbers_is_rescued_and_only_bounds_the_window(stuck, protocol, refusal, stream):
    reason = {"chat": "length", "messages": "model_context_window_exceeded", "responses": "max_output_tokens"}[protocol]
    agent = talked(stuck(protocol, stream=stream, overflow=stop(reason) if refusal == "stop reason" else refusal))
    assert agent.ask("Go on.", "Alive.").text == "Alive."
    [refused] = agent.model.overflows
    assert agent.model.last.tokens <= refused.tokens / 3 + 200 and not limit_of(agent)["windowTokens"]
    assert agent.model.last.tokens < agent.state()["windowTokens"] < refused.tokens


@pytest.mark.parametrize("limit", [0, 500], ids=["warming the cache", "unseen reasoning, no usage"])
def test_an_empty_reply_at_the_output_limit_is_no_overflow(new_agent, limit):
    agent = talked(new_agent(reports=lambda tokens: 0 if limit else tokens))
    agent.fields = {"max_tokens": limit}
    assert agent.ask("Go on.", stop("length")).stop == "length"
    assert agent.state()["windowNo"] == 1 and len(agent.model.seen) == 1


def test_an_overflow_after_a_hidden_round_continues_the_same_stream(stuck, protocol):
    agent = stuck(protocol).preload("Build.", *[2_000] * 6)
    answer = agent.ask("Look.", ["Looking.", call("ctx_history", op="read", seq=2, to_seq=12)], "Found.")
    assert "".join(answer.text.split()) == "Looking.Found." and len(agent.model.overflows) == 1


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "Too many tokens per day, please wait before trying again."),
        (429, "Rate limit reached on tokens per minute (TPM): Limit 12000, Used 6000, Requested 9100"),
        (402, "You requested up to 32000 tokens, but can only afford 1200. Add credits."),
        (400, "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens"),
        (400, "Invalid 'tools[0].function.name': string too long. Expected a string with maximum length 64."),
    ],
    ids=["daily limit", "rate limit", "credit", "output cap", "field limit"],
)
def test_an_error_that_only_looks_like_an_overflow_costs_no_history(stuck, status, message):
    agent = talked(stuck(), turns=15)
    response = agent.hear("Go on.").send(fail(status, message))
    assert (response.status, response.json["error"]["message"]) == (status, message)
    assert (len(agent.model.seen), agent.state()["windowNo"], limit_of(agent)) == (1, 1, None)


def test_when_only_the_output_limit_is_too_high_it_is_lowered_from_then_on(stuck, protocol):
    agent = stuck(protocol, counts_output=True).preload("Build.", 2_000, 2_000)
    agent.fields = {agent.dialect.OUTPUT_LIMIT: 16_000}
    agent.work("Go on.", 2_000)
    assert agent.state()["windowNo"] == 1 and len(agent.model.overflows) == 1
    assert 6_000 < agent.model.last.body[agent.dialect.OUTPUT_LIMIT] < 10_000


def test_when_only_the_bytes_are_too_many_the_oldest_images_go(new_agent, protocol):
    agent = new_agent(protocol)
    agent.model.otherwise = lambda seen: fail(413, "Request Entity Too Large") if len(seen.raw) > 600_000 else "Seen."
    images = [image(size=100_000) for _ in range(6)]
    for n, each in enumerate(images):
        agent.hear(f"Picture {n}.", each).recall(say("Nice."))
    assert agent.ask("Compare them.").text == "Seen."
    kept = agent.model.last.texts("image")
    assert kept and kept == [each.text for each in images[-len(kept) :]] and ANCHOR not in agent.model.last.text


def test_a_request_that_fits_by_the_providers_own_count_is_first_sent_again(stuck):
    agent, fluke = talked(stuck(), turns=15), fail(400, "prompt is too long: 9500 tokens > 16000 maximum")
    agent.ask("Go on.", fluke, "Alive.")
    assert agent.model.last.raw == agent.model.seen[0].raw and agent.state()["windowNo"] == 1
    assert agent.ask("And on.", fluke, fluke, "Alive.").text == "Alive." and agent.state()["windowNo"] == 2


def test_when_nothing_helps_the_agent_gets_the_providers_own_error(stuck, protocol):
    agent = talked(stuck(protocol, otherwise=NO_NUMBERS, overflow=NO_NUMBERS), turns=100)
    response = agent.hear("Go on.").send()
    assert (response.status, response.body) == (400, NO_NUMBERS.chunks[0])
    assert len(agent.model.seen + agent.model.overflows) == 3


def test_a_request_known_not_to_fit_is_rescued_before_it_is_sent(new_agent, protocol):
    agent = new_agent(protocol, window=16_000).preload("Build.", 1_000).hear("Read.")
    agent.recall(call("bash", result=filler("huge", 50_000))).step()
    assert not agent.model.overflows and "huge 0:" in agent.model.last.result


def test_a_request_that_barely_fits_is_not_excerpted(new_agent):
    agent, paste = new_agent(window=32_000), filler("paste", 28_000)
    agent.ask(paste)
    assert paste in agent.model.last.text


def test_nothing_is_excerpted_on_an_assumed_window_alone(new_agent):
    agent, paste = new_agent(window=1_000_000, told=False), filler("paste", 250_000)
    agent.ask(paste)
    assert paste in agent.model.last.text


def test_a_hopeless_session_says_so_once_and_recovers_when_its_prompt_shrinks(stuck, protocol):
    agent = stuck(protocol).hear("Hello.")
    system, agent.system = agent.system, filler("rule", 20_000)
    for _ in range(3):
        response = agent.send()
        assert response.status == 400 and "16000" in response.text
    assert len(agent.model.overflows) <= 3 and agent.server.log.count(agent.session) == 1
    outcome = agent.post("rescue")
    assert not outcome["ok"] and "system prompt" in outcome["receipt"]
    agent.system = system
    assert agent.step("Hi.").text == "Hi."


@pytest.mark.parametrize("told", [True, False])
def test_a_system_prompt_that_leaves_little_room_is_not_hopeless(new_agent, told):
    agent = new_agent(window=32_000, told=told).preload("Build.", *[500] * 20)
    agent.system = filler("rule", 28_500)
    assert agent.work("Go on.", *[500] * 12).text == "Finished." and len(agent.model.overflows) == (not told)


def test_a_stated_window_serves_the_next_session_until_it_is_reset(stuck):
    first, second = talked(stuck()), talked(stuck())
    second.model = first.model
    first.ask("Go on.")
    second.ask("Go on, too.")
    assert len(first.model.overflows) == 1 and limit_of(first)["windowTokens"] == 16_000
    owner = {"authorization": f"Bearer {first.server.token}"}
    assert first.server.fetch("DELETE", f"/api/limits/{limit_of(first)['id']}", headers=owner).status == 204
    second.ask("Once more.")
    assert second.state()["windowTokens"] == 196_608


def test_a_stated_window_wins_over_a_larger_configured_one(new_agent):
    agent = talked(new_agent(window=64_000))
    agent.model.window = 16_000
    agent.ask("Go on.")
    assert agent.state()["windowTokens"] == 16_000


def test_a_second_fold_keeps_the_first_ones_facts_and_never_grows_the_request(new_agent):
    agent = new_agent(window=32_000)
    agent.ask(
        "Fix it.", call("read", path="src/first.py"), call("bash", command="test", result="Error: FIRST-FAULT"), "Hm."
    )
    agent.work("Build.", *[2_000] * 8)
    assert agent.ask("/rescue").text.startswith("✅ Rescued")
    agent.work("More.", *[2_000] * 6)
    before = agent.model.last.tokens
    assert agent.post("rescue")["ok"] and not agent.post("rescue")["ok"]
    agent.ask("Go on.")
    seen = agent.model.last
    assert seen.tokens < before and seen.text.count(ANCHOR) == 1
    assert "first.py" in seen.text and "FIRST-FAULT" in seen.text


def test_a_rescue_can_be_previewed_and_undone(new_agent):
    agent = new_agent()
    agent.work("Build.", filler("OLD", 10_000), 10_000, 10_000)
    assert "would open" in agent.post("rescue", preview="true")["receipt"] and agent.state()["windowNo"] == 1
    assert [agent.post(operation)["windowNo"] for operation in ("rescue", "undo")] == [2, 3]
    agent.ask("Go on.")
    assert "OLD 99:" in agent.model.last.text


@pytest.mark.parametrize("typed", ["/rescue status", "/rescue-status", "::rescue status"])
def test_the_status_of_a_stuck_session_reports_and_changes_nothing(new_agent, typed):
    agent = talked(new_agent(window=16_000))
    report = agent.ask(typed).text
    wanted = ("Does not fit", "Measured", "16000", "config.toml", "Folded", "Last rescue: none")
    assert [text for text in wanted if text not in report] == []
    assert agent.state()["windowNo"] == 1 and not agent.model.seen + agent.model.overflows


def test_the_models_rescue_tools_report_classify_and_fold(agent):
    assert "❌" in agent.use("context_rescue_fold")
    agent.work("Build.", filler("OLD", 10_000), 10_000, 10_000)
    assert "Fits" in agent.use("context_rescue", action="status")
    error = json.dumps({"error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}})
    verdict = agent.use("context_rescue_estimate", text=error).replace(",", "")
    assert all(word in verdict for word in ("overflow", "210000", "200000")) and agent.state()["windowNo"] == 1
    assert "✅" in agent.use("context_rescue_fold") and "OLD 99:" not in agent.model.last.text
    agent.work("More.", 10_000, 10_000)
    assert "✅" in agent.use("context_rescue", action="rescue") and agent.state()["windowNo"] == 3
