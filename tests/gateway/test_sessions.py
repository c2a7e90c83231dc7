"""Which session a request belongs to, and where in its tree."""

import copy
import json
import threading
import uuid
from dataclasses import replace

import pytest

from tests.rig import ANCHOR, DIALECTS, call, filler, say, stall, think


def twin_of(agent, **headers):
    """Another client with the same history and model."""
    twin = copy.copy(agent)
    twin.history, twin.headers = copy.deepcopy(agent.history), agent.headers | headers
    twin.session = twin.headers.get("x-session-id")
    return twin


def rewrite(agent, old, new):
    before = json.dumps(agent.history)
    assert json.dumps(old)[1:-1] in before
    agent.history = json.loads(before.replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1]))


def title_of(agent):
    return next(row["title"] for row in agent.server.api("GET", "/sessions")["items"] if row["id"] == agent.session)


def ask_for_title(agent, title):
    titler = twin_of(agent)
    titler.history, titler.tools, titler.system = [], [], "Write a title."
    body = titler.hear("Title this: port the parser").body | {titler.dialect.HISTORY: None}
    titler.step(title)
    assert agent.model.last.body | {titler.dialect.HISTORY: None} == body and not agent.model.last.tools


def test_a_title_request_passes_through_names_the_session_and_moves_nothing(agent):
    agent.work("Port the parser.\nIt is in src/.", 5_000, "ok")
    assert title_of(agent) == "Port the parser."
    agent.post("rollover")
    state = agent.state()
    ask_for_title(agent, "Parser port")
    assert title_of(agent) == "Parser port" and agent.state() == state
    agent.ask("Go on.")
    assert ANCHOR in agent.model.last.text


def test_a_title_request_may_arrive_first(agent):
    ask_for_title(agent, "Parser port")
    agent.work("Port the parser.", "ok")
    assert title_of(agent) == "Parser port" and "Title this" not in agent.model.last.text


def test_a_rewind_sees_only_the_windows_and_notes_on_its_path(agent):
    agent.work("Port the parser.", filler("EARLY", 5_000))
    early = twin_of(agent)
    agent.use("ctx_notes", op="write", text="LATER-NOTE")
    agent.work("Then the lexer.", 5_000, "ok")
    agent.post("rollover")
    assert "LATER-NOTE" not in early.use("ctx_notes", op="read")
    assert "EARLY 99:" in agent.model.last.text and "lexer" not in agent.model.last.text
    assert agent.state()["windowNo"] == 1
    agent.ask("Back again.")
    assert "LATER-NOTE" in agent.model.last.text and agent.state()["windowNo"] == 2


def test_a_second_answer_to_the_same_request_replaces_the_first(agent):
    agent.hear("Hello.").send(call("ctx_notes", op="list"), "First try.")
    agent.step("Second try.")
    agent.ask("Go on.")
    assert agent.model.last.texts("say") == ["Second try."] and agent.model.last.extends(agent.model.seen[-2])
    assert {"First try.", "Second try."} < set(agent.archived())


def test_a_retry_while_the_first_try_is_still_running_loses_neither(agent):
    go_on = threading.Event()
    with agent.hear("Hello.").sending(["Slow", stall(go_on), call("ctx_notes", op="list")]) as first:
        agent.step(call("ctx_notes", op="write", text="NOTED"), "Quick.")
        agent.model.will("Late.")
        go_on.set()
        assert b"ctx_notes" not in first.read()
    before = agent.model.seen[-2]
    assert "NOTED" in agent.use("ctx_notes", op="read") and agent.model.last.extends(before)
    assert {"Slow", "Quick.", "Late."} < set(agent.archived())


def test_a_prefilled_reply_stays_last_and_is_continued(agent):
    agent.hear(filler("paste", 20_000)).recall(say("The answer is"))
    agent.step(" 42.")
    assert agent.model.last.parts[-1] == say("The answer is")
    agent.ask("Why?")
    assert agent.model.last.texts("say") == ["The answer is", " 42."] and agent.model.cache_breaks == 0


@pytest.mark.parametrize("named", [True, False])
def test_a_window_and_notes_from_behind_a_prefill_last(agent, named):
    agent.headers = agent.headers if named else {}
    agent.preload("Build.", *[10_000] * 7).hear("Sum up.").recall(say("In short:"))
    agent.step(call("ctx_notes", op="write", text="NOTED"), " it builds.")
    assert "NOTED" in agent.use("ctx_notes", op="read")
    assert f"{ANCHOR}2" in agent.model.last.text and agent.model.cache_breaks == 0


def test_a_call_that_the_agent_dropped_from_a_mixed_reply_stays_dropped(agent):
    noted, run, dropped = call("ctx_notes", op="write", text="NOTED"), call("bash"), call("read")
    assert agent.hear("Look.").send([noted, run, dropped]).status == 200
    agent.recall(run).step()
    assert [part.id for part in agent.model.last.parts if part.kind == "call"] == [noted.id, run.id]


def test_an_empty_reply_after_a_hidden_round_is_passed_on_and_the_session_goes_on(agent):
    assert agent.ask("Hello.", call("ctx_notes", op="write", text="NOTED"), []).text == ""
    assert "NOTED" in agent.use("ctx_notes", op="read") and agent.model.cache_breaks == 0


def test_a_fork_inherits_its_window_and_notes_and_then_goes_its_own_way(agent):
    agent.work("Port the parser.", filler("EARLY", 5_000))
    agent.use("ctx_notes", op="write", text="SHARED")
    agent.post("rollover")
    agent.work("Go on.", "ok")
    before, fork = agent.model.last, twin_of(agent, **{"x-session-id": uuid.uuid4().hex})
    fork.use("ctx_notes", op="append", text="FORK-ONLY")
    assert agent.model.last.extends(before)
    assert "EARLY 99:" in fork.use("ctx_history", op="read", seq=3)
    notes = agent.use("ctx_notes", op="read")
    assert "SHARED" in notes and "FORK-ONLY" not in notes


def test_a_window_lasts_when_the_agent_shortens_the_reply_that_it_follows(agent):
    agent.work("Build.", 5_000, 5_000)
    agent.ask("And?", "<think>Say little.</think>It builds.")
    assert agent.post("rollover")["ok"]
    rewrite(agent, "<think>Say little.</think>", "")
    agent.ask("Go on.")
    assert ANCHOR in agent.model.last.text and agent.model.last.texts("say") == ["It builds."]


def test_a_fork_of_a_rewritten_history_inherits_too(agent):
    agent.work("Port the parser.", "ok")
    rewrite(agent, "Port the parser.", "Port the lexer.")
    agent.use("ctx_notes", op="write", text="SHARED")
    assert "SHARED" in twin_of(agent, **{"x-session-id": uuid.uuid4().hex}).use("ctx_notes", op="read")


def test_a_pruned_result_goes_upstream_pruned_and_both_versions_are_kept(agent):
    old, recent = filler("OLD", 5_000), filler("RECENT", 1_000)
    agent.work("Build.", old, "ok")
    agent.post("rollover")
    agent.work("Go on.", recent)
    rewrite(agent, old, "[old pruned]")
    agent.ask("Next.")
    assert agent.model.cache_breaks == 1
    rewrite(agent, recent, "[recent pruned]")
    agent.ask("And next.")
    assert ANCHOR in agent.model.last.text and agent.model.last.result == "[recent pruned]"
    assert [agent.archived().count(text) for text in (old, recent, "[old pruned]", "[recent pruned]")] == [1] * 4


def test_a_history_whose_start_was_rewritten_keeps_its_window_and_notes(new_agent, protocol):
    agent = new_agent(protocol, family="claude")
    agent.work("Port the parser.", filler("OLD", 5_000), "ok")
    agent.use("ctx_notes", op="write", text="NOTED")
    agent.post("rollover")
    agent.ask("Go on.", [think("Hm."), call("bash")], "Went on.")
    rewrite(agent, "Port the parser.", "Port the parser, please.")
    assert "NOTED" in agent.use("ctx_notes", op="read")
    assert ANCHOR in agent.model.last.text and "OLD 99:" not in agent.model.last.text
    assert "Port the parser, please." in agent.archived() and agent.archived().count(filler("OLD", 5_000)) == 1


def test_an_agent_that_drops_its_oldest_messages_keeps_its_notes(agent):
    agent.work("First.", "one")
    dropped = len(agent.history)
    agent.use("ctx_notes", op="write", text="NOTED")
    agent.work("Second.", "two")
    del agent.history[:dropped]
    assert "NOTED" in agent.use("ctx_notes", op="read") and "First." not in agent.model.last.text


def test_respelled_arguments_and_a_new_system_prompt_are_the_same_history(new_agent):
    agent = new_agent()
    agent.work("Build.", 5_000, "ok")
    agent.post("rollover")
    events = len(agent.events())
    rewrite(agent, '{"command": ', '{ "command":')
    agent.system += " Today is Friday."
    agent.ask("Go on.")
    assert len(agent.events()) == events + 2 and ANCHOR in agent.model.last.text and "Friday" in agent.model.last.text


@pytest.mark.parametrize("change", ["system", "tools", "met midway"])
def test_claudes_thinking_is_dropped_once_what_it_was_bound_to_has_changed(new_agent, change):
    agent = new_agent("messages", family="claude")
    if change == "met midway":
        agent.hear("Hello.").recall(think("Old."), call("bash"))
    else:
        agent.ask("Hello.", [think("Old."), "Hi."])
        agent.system, agent.tools = ("Be brief.", agent.tools) if change == "system" else (agent.system, ["bash"])
    agent.ask("Again.", [think("New."), "Hi."])
    agent.ask("Once more.")
    assert agent.model.last.texts("think") == ["New."]


def test_thoughts_that_the_agent_does_not_resend_are_put_back(new_agent):
    agent = new_agent(family="deepseek").hear("Build.")
    agent.step([think("Hm."), call("bash")])
    del agent.history[1]["reasoning_content"]
    agent.step()
    assert agent.model.last.texts("think") == ["Hm."]


def test_moving_cache_marks_change_nothing_and_reach_the_provider(new_agent):
    agent, mark = new_agent("messages", family="claude"), {"type": "ephemeral"}
    for turn in range(8):
        block = agent.hear(filler(f"turn{turn}", 5_000)).history[-1]["content"][0]
        block["cache_control"] = mark
        agent.step([think("Hm."), call("ctx_notes", op="list")], "Read.")
        assert [seen.raw.count(b"cache_control") for seen in agent.model.seen[-2:]] == [1, 2]
        del block["cache_control"]
    assert agent.model.cache_breaks == 0 and len(agent.model.last.texts("think")) == 8


def test_sessions_without_an_id_are_told_apart_by_their_heads(new_agent, protocol):
    one, other = new_agent(protocol), new_agent(protocol)
    for agent in (one, other):
        del agent.headers["x-session-id"]
        agent.ask("Hello.", "Hi.")
    one.use("ctx_notes", op="write", text="ONLY-ONE")
    assert "ONLY-ONE" not in other.use("ctx_notes", op="read")
    one.work("Build.", 5_000, "ok")
    assert one.ask("/smart-compact").text.startswith("✅")
    assert "ONLY-ONE" in one.use("ctx_notes", op="read") and ANCHOR in one.model.last.text


def test_a_session_without_an_id_survives_a_retry(agent):
    del agent.headers["x-session-id"]
    agent.use("ctx_notes", op="write", text="NOTED")
    agent.hear("Go on.").send("A reply that the agent never got.")
    agent.step()
    assert "NOTED" in agent.use("ctx_notes", op="read")


def test_sessions_with_numbered_calls_and_one_opening_share_nothing(new_agent):
    one, other = new_agent(), new_agent()
    for agent, output in ((one, "one's"), (other, "other's")):
        for request in ("List the files.", "Again."):
            agent.ask(request, replace(call("bash", command="ls", result=output + request), id="call_0"), "Listed.")
        agent.use("ctx_notes", op="append", text=output)
    assert other.model.last.texts("result")[:2] == ["other'sList the files.", "other'sAgain."]
    assert "one's" not in other.use("ctx_notes", op="read") + str(other.archived())


@pytest.mark.parametrize(("first", "second"), [(a, b) for a in DIALECTS for b in DIALECTS if a != b])
def test_a_session_can_change_its_protocol(new_agent, first, second):
    agent = new_agent(first)
    agent.ask("Build.", *(calls := [call("bash", result=filler("OLD", 5_000)), call("bash")]), "Built.")
    agent.post("rollover")
    agent.ask("Note it.", [think("Hm."), call("ctx_notes", op="write", text="NOTED")], "Noted.")
    agent.protocol, agent.history = second, []
    agent.hear("Build.").recall(calls[0]).recall(calls[1]).recall(say("Built.")).hear("Note it.").recall(say("Noted."))
    assert "NOTED" in agent.use("ctx_notes", op="read")
    assert ANCHOR in agent.model.last.text and "OLD 99:" not in agent.model.last.text


def test_a_restart_changes_nothing_that_goes_upstream(start_server, new_agent):
    server = start_server()
    agents = [new_agent(protocol, on=server, family=name) for protocol in DIALECTS for name in ("claude", "deepseek")]
    for agent in agents:
        agent.work("Build.", 5_000, "ok")
        agent.ask("/smart-compact")
        agent.ask("Note it.", [think("Hm."), call("ctx_notes", op="list"), call("bash", result=filler("a", 17_000))])
        agent.hear("Go on.").send("Lost on the way.")
    server.restart()
    for agent in agents:
        agent.step()
        assert agent.model.last.raw == agent.model.seen[-2].raw
