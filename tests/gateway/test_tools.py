"""The model's tools, which the gateway runs and the agent never sees."""

import json
import re
from dataclasses import replace

import pytest

from tests.rig import ANCHOR, call, fail, filler, raw, say, stop, think

pytestmark = pytest.mark.quick

OURS = [
    "ctx_notes",
    "ctx_history",
    "get_context_remaining",
    "new_context",
    "context_rescue",
    "context_rescue_estimate",
    "context_rescue_fold",
]


@pytest.fixture
def one(new_agent):
    """For what is the same on every protocol."""
    return new_agent()


def test_our_tools_follow_the_agents_own(agent):
    agent.ask("Hello.")
    assert agent.model.last.tools == [*agent.tools, *OURS]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("family", ["claude", "deepseek"])
def test_hidden_rounds_reach_the_agent_as_one_reply_and_are_replayed_in_place(new_agent, protocol, family, stream):
    agent = new_agent(protocol, family=family, stream=stream)
    rounds = [think("A."), "Noting.", call("ctx_notes", op="write", text="x")], call("get_context_remaining")
    answer = agent.ask("Hello.", *rounds, [think("B."), "Done."])
    assert answer.text.split() in (["Noting.", "Done."], ["Noting.Done."]) and not answer.calls
    assert answer.input_tokens == agent.model.last.tokens
    agent.ask("Again.")
    kinds = " ".join(part.kind for part in agent.model.last.parts if part.kind != "system")
    assert kinds == "user think say call result call result think say user"
    assert agent.model.cache_breaks == 0 and not re.search("ctx_|_context", json.dumps(agent.history))


@pytest.mark.parametrize("stream", [True, False])
def test_a_mixed_reply_passes_on_the_agents_calls_and_keeps_ours(new_agent, protocol, stream):
    agent = new_agent(protocol, family="claude", stream=stream).hear("Hello.")
    calls = [call("read", result="one"), call("ctx_notes", op="write", text="KEPT"), call("bash", result="two")]
    assert agent.step([think("Hm."), *calls]).calls == [calls[0], calls[2]] and len(agent.model.seen) == 1
    agent.step()
    assert [part for part in agent.model.last.parts if part.kind == "call"] == calls
    assert agent.model.last.texts("think") == ["Hm."]
    assert "KEPT" in agent.use("ctx_notes", op="read") and agent.model.cache_breaks == 0


def test_a_model_that_only_ever_calls_our_tools_is_stopped(agent):
    agent.model.otherwise = lambda seen: call("ctx_notes", op="list")
    assert not agent.ask("Hello.").calls and len(agent.model.seen) <= 20
    assert agent.ask("Stop that.", "Sorry.").text == "Sorry." and agent.model.cache_breaks == 0


def test_an_error_after_a_hidden_round_is_not_swallowed_and_the_retry_grows_the_same_request(agent):
    response = agent.hear("Hello.").send(
        ["Noting.", call("ctx_notes", op="append", text="once")],
        raw("Slow down.", status=429, headers={"retry-after": "600"}),
    )
    assert b"Slow down" in response.body.split(b"data:")[-1]
    agent.step("Noted.")
    assert agent.use("ctx_notes", op="read").count("once") == 1 and agent.model.cache_breaks == 0


def test_a_call_of_ours_that_the_output_limit_cut_off_does_no_harm(agent):
    cut_off = replace(call("ctx_notes"), text='{"op": "write", "text": "half')
    reason = {"chat": "length", "messages": "max_tokens", "responses": "max_output_tokens"}[agent.protocol]
    assert not agent.ask("Hello.", [say("Noting."), cut_off, stop(reason)]).calls
    assert "half" not in agent.use("ctx_notes", op="read")


def test_notes_are_written_appended_read_searched_and_listed(one):
    one.use("ctx_notes", op="write", text="Discarded.")
    one.use("ctx_notes", op="write", text="Ship on Friday.")
    one.use("ctx_notes", op="append", text="Mail zhang.san@example.com.")
    one.use("ctx_notes", op="append", name="待办", text="修复解析器")
    notes = one.use("ctx_notes", op="read")
    assert "Ship on Friday.\nMail zhang.san@example.com." in notes and "Discarded" not in notes
    assert "修复解析器" in one.use("ctx_notes", op="read", name="待办")
    found = one.use("ctx_notes", op="search", query="friday")
    assert "Ship on Friday." in found and "修复" not in found
    assert all(name in one.use("ctx_notes", op="list") for name in ("notes", "待办"))


def test_any_event_can_be_read_whole_page_by_page(new_agent):
    agent, log = new_agent(window=32_000), filler("log", 10_000)
    agent.work("Build.", log)
    agent.post("rollover")
    seq, offset, pages = agent.archived().index(log) + 1, 0, []
    while offset < len(log):
        page = agent.use("ctx_history", op="read", seq=seq, offset=offset).partition("\n\n[smart-compact reminder]")[0]
        following = re.search(r"offset\W+(\d+)\D*$", page)
        end = int(following[1]) if following else len(log)
        assert offset < end and log[offset:end] in page and len(page) < 4_200 * 4
        offset, pages = end, [*pages, page]
    assert len(pages) > 2


def test_history_is_listed_searched_and_read_in_ranges(one):
    one.work("Deploy.", filler("a", 4_000) + "release code is ZEBRA-7741 发布窗口\n" + filler("b", 4_000), "second")
    one.post("rollover")
    assert one.use("ctx_history", op="list").endswith("live window: #2")
    for query in ("what was the release code?", "窗口", '"ZEBRA-7741"'):
        assert "release code is ZEBRA-7741" in one.use("ctx_history", op="search", query=query)
    assert all(text in one.use("ctx_history", op="read", seq=4, to_seq=6) for text in ("second", "Finished."))


def test_the_remaining_budget_is_the_meters(one):
    one.work("Build.", 10_000)
    told = one.use("get_context_remaining")
    numbers = [int(number) for number in re.findall(r"\d+", told.replace(",", ""))]
    used = one.model.last.tokens
    assert "remaining" in told and 64_000 in numbers
    assert all(any(abs(number - wanted) < 200 for number in numbers) for wanted in (used, 64_000 - used))


@pytest.mark.parametrize(
    ("tool", "arguments", "hint"),
    [
        ("ctx_notes", "{}", "op"),
        ("ctx_notes", '{"op": "burn"}', "append"),
        ("ctx_notes", '{"op": "write"}', "text"),
        ("ctx_notes", '{"op": "write", "text": ["a"]}', "text"),
        ("ctx_notes", '{"op": "read", "name": "missing"}', "missing"),
        ("ctx_notes", "{broken", "JSON"),
        ("ctx_notes", "[1]", "object"),
        ("ctx_history", '{"op": "read"}', "seq"),
        ("ctx_history", '{"op": "read", "seq": "first"}', "seq"),
        ("ctx_history", '{"op": "read", "seq": 99999999999999999999}', "seq"),
        ("ctx_history", '{"op": "read", "seq": "1"}', "Hello."),
        ("ctx_history", '{"op": "read", "seq": 1, "to_seq": 1000000000, "query": null}', "Hello."),
        ("ctx_history", '{"op": "read", "seq": 1, "offset": 5000}', "offset"),
        ("ctx_history", '{"op": "search"}', "query"),
        ("ctx_history", '{"op": "search", "query": "\\"(* \\u0000 \\ud83d"}', "No"),
        ("get_context_remaining", "", "remaining"),
        ("context_rescue", '{"action": "pray"}', "status"),
        ("context_rescue_estimate", '{"text": 4}', "text"),
    ],
)
def test_a_bad_argument_gets_the_model_a_helpful_result(one, tool, arguments, hint):
    assert one.ask("Hello.", replace(call(tool), text=arguments), "Oh.").text == "Oh."
    assert hint in one.model.last.result and len(one.model.last.result) < 1_000


def test_new_context_opens_a_window_within_the_same_reply(agent):
    agent.work("Build.", filler("OLD", 12_000), 100)
    answer = agent.ask("Start afresh.", [call("ctx_notes", op="write", text="NOTED"), call("new_context")], "Fresh.")
    window = agent.model.last.text
    assert answer.text == "Fresh." and f"{ANCHOR}2 opened" in window and "OLD 99:" not in window
    assert "NOTED" in window and "STALE" not in window
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] == "new_context"
    agent.ask("Go on.")
    assert agent.model.cache_breaks == 1


def test_new_context_beside_the_agents_call_waits_for_its_result(agent):
    agent.work("Build.", 12_000)
    agent.ask("Start afresh.", [call("new_context"), call("bash", result="LAST-OUTPUT")], "Fresh.")
    assert ANCHOR in agent.model.last.text and "LAST-OUTPUT" in agent.model.last.texts("result")


def test_a_refused_new_context_stays_pending_until_it_can_be_had(one):
    one.use("new_context")
    assert one.state()["windowNo"] == 1
    one.work("Build.", 12_000, 100)
    assert one.state()["windowNo"] == 2
    one.work("More.", 12_000, 100)
    assert one.state()["windowNo"] == 2


def test_a_clashing_tool_stays_the_agents_and_ours_takes_a_prefix(agent):
    agent.tools += ["new_context", "ctx_history"]
    theirs = call("new_context", result="the agent's own")
    agent.ask("Hello.", theirs, "Done.")
    assert agent.model.last.result == "the agent's own"
    assert {"turnleaf_new_context", "turnleaf_ctx_history", "ctx_notes"} < set(agent.model.last.tools)
    agent.work("Build.", 12_000, 100)
    agent.use("turnleaf_new_context")
    assert "turnleaf_ctx_history" in next(text for text in agent.model.last.texts("user") if ANCHOR in text)


@pytest.mark.parametrize(("theirs", "ours"), [(121, 7), (125, 3), (127, 0), (128, 0), (129, 7)])
def test_our_tools_never_take_a_request_past_128(one, theirs, ours):
    one.tools = [f"tool{n}" for n in range(theirs)]
    one.ask("Hello.")
    assert one.model.last.tools == one.tools + OURS[:ours]


@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_a_forced_tool_choice_stays_the_agents(agent):
    agent.fields = {"tool_choice": {"chat": "required", "messages": {"type": "any"}}[agent.protocol]}
    assert agent.hear("Hello.").step(call("ctx_notes", op="list"), call("bash")).calls
    assert agent.model.last.body["tool_choice"] == agent.fields["tool_choice"]


def test_a_conversation_without_tools_gets_ours_from_its_first_rollover(agent):
    agent.tools = []
    agent.ask("Tell a story.", filler("story", 5_000))
    agent.ask("Another.", "No.")
    assert not agent.model.last.tools and agent.model.last.texts("system") == [agent.system]
    assert agent.post("rollover")["ok"]
    assert "story 3:" in agent.use("ctx_history", op="read", seq=2)


def test_a_model_that_refuses_tools_is_offered_none_again(one):
    one.tools = []
    one.model.otherwise = lambda seen: fail(400, "gemma does not support tools") if seen.tools else "Plain."
    one.ask("Tell a story.", filler("story", 5_000))
    one.ask("Another.")
    one.post("rollover")
    assert [one.ask(request).text for request in ("Go on.", "And on.")] == ["Plain.", "Plain."]
    assert sum(bool(seen.tools) for seen in one.model.seen) == 1 and ANCHOR in one.model.last.text


@pytest.mark.parametrize("stream", [True, False])
def test_what_was_said_before_a_hidden_call_is_part_of_the_last_text(new_agent, protocol, stream):
    agent = new_agent(protocol, stream=stream)
    note = call("ctx_notes", op="write", text="Blank shelves.")
    answer = agent.ask(
        "Report.", ["Rows are skipped.", note], [think("Done?"), "Saved.", call("ctx_notes", op="list")], "Bye."
    )
    assert [part.text for part in answer.parts if part.kind == "say"] == ["Rows are skipped.\n\nSaved.\n\nBye."]
    agent.ask("Thanks.")
    assert agent.model.cache_breaks == 0
