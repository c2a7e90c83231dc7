"""Reminders, automatic and typed rollovers, and undo."""

import json
import re

import pytest

from tests.rig import ANCHOR, call, filler, say, think

pytestmark = pytest.mark.quick

REMINDER = "[smart-compact reminder]"


def anchor_in(seen):
    return seen.text[seen.text.index(ANCHOR) :]


@pytest.mark.parametrize(("family", "window"), [("claude", 32_000), ("deepseek", 32_000), ("model", 4_000)])
def test_a_session_runs_far_past_its_window_and_loses_nothing(new_agent, protocol, family, window):
    agent = new_agent(protocol, family=family, window=window)
    outputs = [filler(f"run{n}", window // 16) for n in range(48)]
    moves = ([think(f"Step {n}."), call("bash", command=f"make {n}", result=out)] for n, out in enumerate(outputs))
    assert agent.ask("Port the parser.", *moves, "Ported.").text == "Ported."
    model, windows = agent.model, agent.state()["windowNo"]
    assert 3 < windows < 10 and model.cache_breaks == windows - 1
    assert len(model.seen) == 49 and not model.overflows and max(seen.tokens for seen in model.seen) > 0.8 * window
    assert all("Port the parser." in seen.text and agent.system in seen.text for seen in model.seen)
    assert set(outputs) < set(agent.archived())
    if family == "deepseek":
        assert len(model.last.texts("think")) == len(model.last.texts("call"))
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] == "pressure"


def test_each_window_has_a_reminder_at_each_tier_and_on_entering_grace(agent):
    agent.work("Build.", *[2_000] * 54)
    first = [seen for seen in agent.model.seen if ANCHOR not in seen.text]
    second = [seen for seen in agent.model.seen if f"{ANCHOR}2" in seen.text]
    for window in (first, second):
        shares = [next(s.tokens for s in window if s.text.count(REMINDER) == n) / 64_000 for n in (1, 2, 3, 4)]
        assert shares == pytest.approx([0.265, 0.515, 0.765, 0.865], abs=0.025)
        assert window[-1].text.count(REMINDER) == 4
    assert REMINDER not in second[0].text and REMINDER not in str(agent.history)


def test_a_retried_request_gets_no_second_reminder(agent):
    agent.hear(filler("paste", 20_000))
    agent.send(), agent.send()
    assert agent.model.last.text.count(REMINDER) == 1 and agent.model.last.raw == agent.model.seen[0].raw


def test_the_state_follows_the_bands(new_agent):
    agent = new_agent()
    agent.work("Build.", 30_000)
    state = agent.state()
    assert (state["band"], state["windowTokens"]) == ("quiet", 64_000)
    assert state["usedTokens"] == pytest.approx(agent.model.last.tokens, abs=10)
    agent.work("More.", 24_500)
    assert (agent.state()["band"], agent.state()["windowNo"]) == ("grace", 1)


@pytest.mark.parametrize("stream", [True, False])
def test_smart_compact_is_answered_by_turnleaf_and_never_seen_by_the_model(new_agent, protocol, stream):
    agent = new_agent(protocol, stream=stream)
    agent.work("Fix the export.", filler("OLD", 12_000), "ok")
    answer = agent.ask("/smart-compact")
    first, *rest = answer.text.splitlines()
    assert re.fullmatch(r"✅ Window #2 opened · archived #1 \(4 events, ~12k tokens\)", first)
    assert "Budget left" in rest[0] and "no notes" in rest[1] and len(agent.model.seen) == 3
    assert answer.input_tokens < 3_000
    agent.ask("Go on.")
    window = agent.model.last.text
    assert all(text in window for text in (f"{ANCHOR}2 opened", "Task:", "Last action:", "Fix the export.", "Go on."))
    assert not any(text in window for text in ("/smart-compact", "✅", "OLD 99:"))


@pytest.mark.parametrize("typed", ["::smart-compact", " /smart-compact\r\n"])
def test_a_rollover_of_nothing_is_refused_with_both_numbers_as_the_button_is(agent, typed):
    agent.ask("Hello.")
    receipt, state = agent.ask(typed).text, agent.state()
    assert receipt.startswith("❌") and len(re.findall(r"\d+", receipt)) >= 2
    assert not state["archivable"] and state["reason"] in receipt == agent.post("rollover")["receipt"]
    assert state["reason"] == agent.server.api("GET", "/engine")["lastRolloverRefusedReason"]
    agent.ask("Never mind.")
    assert agent.model.cache_breaks == 0 and "smart-compact\n" not in agent.model.last.text


@pytest.mark.parametrize("typed", ["/smart-compact", "/rescue", "/rescue status"])
def test_a_command_can_be_the_first_message(agent, typed):
    assert agent.ask(typed).text.startswith(("✅", "❌")) and not agent.model.seen
    agent.ask("Hello.")
    assert [part.text for part in agent.model.last.parts if part.kind != "system"] == ["Hello."]


@pytest.mark.parametrize("text", ["What does /smart-compact do?", "/smart-compacted", "/rescued"])
def test_a_message_that_only_mentions_a_command_goes_to_the_model(new_agent, text):
    assert new_agent().ask(text, "The model's.").text == "The model's."


def test_a_command_in_a_tool_result_is_no_command(agent):
    assert agent.work("Build.", 5_000, "/smart-compact").text == "Finished." and agent.state()["windowNo"] == 1


@pytest.mark.parametrize("typed", ["/rescue status", "/smart-compact"])
def test_system_messages_around_a_command_end_up_where_messages_allows_them(new_agent, typed):
    agent = new_agent("messages", family="claude")
    settings = {"role": "system", "content": [], "output_config": {"effort": "low"}}
    for n, request in enumerate([filler("paste", 17_000), "Go on.", typed, "And on.", "Again."]):
        agent.hear(request).history.append({"role": "system", "content": f"It is {n} o'clock."} if n % 4 else settings)
        agent.step(*([] if request == typed else [[think("Hm."), filler("answer", 2_000)]]))
    assert agent.model.last.body["messages"][-1] == settings and "3 o'clock" in agent.model.last.text
    assert agent.model.cache_breaks == agent.state()["windowNo"] - 1


def test_a_command_that_is_sent_twice_opens_one_window(agent):
    agent.work("Build.", 5_000, 5_000)
    agent.hear("/smart-compact").send()
    agent.step()
    agent.ask("Go on.")
    assert agent.state()["windowNo"] == 2 and f"{ANCHOR}2" in agent.model.last.text


def test_a_window_lasts_when_the_agent_does_not_resend_the_command(agent):
    agent.work("Build.", 5_000, 5_000)
    history = list(agent.history)
    agent.ask("/smart-compact")
    agent.history = history
    agent.ask("Go on.")
    assert f"{ANCHOR}2" in agent.model.last.text


def test_the_anchor_carries_the_notes_redacted_and_says_when_work_followed_them(new_agent):
    agent = new_agent()
    agent.work("Build.", 5_000)
    agent.use("ctx_notes", op="write", text="Ask zhang.san@example.com about totals.")
    assert "⚠️" not in agent.post("rollover", preview="true")["receipt"] and agent.state()["windowNo"] == 1
    agent.work("Go on.", 5_000, "ok")
    assert "stale" in agent.post("rollover")["receipt"]
    agent.ask("Next.")
    anchor = anchor_in(agent.model.last)
    assert "about totals." in anchor and "⚠️ STALE" in anchor and "zhang.san" not in agent.model.last.text
    assert "zhang.san@example.com" in agent.use("ctx_notes", op="read") and "zhang.san" not in agent.server.log


def test_a_rollover_between_a_call_and_its_result_keeps_the_two_together(agent):
    agent.work("Build.", 5_000, 5_000)
    agent.hear("More.").step([call("bash", result="one"), call("read", result="two")])
    assert agent.post("rollover")["ok"]
    agent.step()
    assert ANCHOR in agent.model.last.text and agent.model.last.texts("result") == ["one", "two"]


def test_a_rollover_while_the_model_is_answering_holds_from_the_next_step(new_agent, protocol):
    agent = new_agent(protocol, family="claude")
    agent.work("Build.", 5_000, 5_000)
    agent.ask("More.", lambda seen: agent.post("rollover") and [think("Hm."), call("bash", result="one")], "Done.")
    assert f"{ANCHOR}2" in agent.model.last.text and agent.state()["windowNo"] == 2


def test_undo_appends_a_window_with_the_old_cut_and_the_work_since(new_agent, protocol):
    agent = new_agent(protocol, family="claude")
    agent.ask("Build.", [think("Hm."), call("bash", result=filler("OLD", 5_000))], "Built.")
    assert not agent.post("undo")["ok"]
    agent.post("rollover")
    agent.ask("Go on.", [think("Well."), "Went on."])
    assert agent.post("undo", preview="true")["ok"] and agent.state()["windowNo"] == 2
    assert agent.post("undo")["windowNo"] == 3
    agent.ask("Look again.")
    window = agent.model.last.text
    assert "OLD 99:" in window and "Went on." in window and ANCHOR not in window


def test_undo_is_refused_if_it_would_force_a_rollover_at_once(new_agent):
    agent = new_agent(window=16_000)
    agent.work("Build.", *[2_000] * 9)
    outcome = agent.post("undo")
    assert (outcome["ok"], outcome["windowNo"], outcome["receipt"][0]) == (False, 2, "❌")


def test_without_auto_only_a_person_rolls_over(start_server, new_agent):
    server = start_server("[rollover]\nauto = false")
    agent = new_agent(on=server, window=32_000)
    agent.work("Build.", *[3_000] * 10)
    seen = agent.model.last
    assert (agent.state()["band"], agent.state()["windowNo"]) == ("forced", 1)
    assert REMINDER not in seen.text and "new_context" not in [*seen.tools, *re.findall(r"\w+", seen.text)]
    assert agent.ask("/smart-compact").text.startswith("✅")
    probe = server.api("GET", "/engine")
    assert [probe[key] for key in ("auto", "rolloverCount", "lastRolloverTrigger")] == [False, 1, "manual"]


def test_the_rollover_settings_move_the_reminders_the_threshold_and_the_tail(start_server, new_agent):
    settings = "thresholdRatio = 0.5\nretainRatio = 0.3\nfallbackBufferTokens = 0\nreminderTiers = [0.1]"
    agent = new_agent(on=start_server(f"[rollover]\n{settings}\nmaxToolOutputTokens = 100"))
    agent.work("Build.", *[2_000] * 16)
    before, after = agent.model.seen[-2:]
    assert 30_000 < before.tokens < 32_000 and before.text.count(REMINDER) == 1
    assert ANCHOR in after.text and len(after.texts("result")) == 9
    assert len(agent.use("ctx_history", op="read", seq=3)) < 600
    probe = agent.server.api("GET", "/engine")
    assert probe["reminderObserved"] == {"briefing": 2, "tier": 2, "grace": 0, "passFailures": 0}
    assert json.loads(agent.server.run("status", "--json").stdout).items() >= probe.items()


@pytest.mark.parametrize("change", ["dropped", "edited", "only thought"])
@pytest.mark.parametrize("typed", [False, True])
def test_a_window_that_a_person_opened_outlasts_a_change_to_the_last_exchange(new_agent, change, typed):
    agent = new_agent()
    agent.work("Build.", 3_000, 3_000, 3_000)
    before = list(agent.history)
    agent.hear("WITHDRAWN?").send(think("Hm.") if change == "only thought" else "Yes.")
    if change != "only thought":
        agent.recall(say("Yes."))
    assert agent.ask("/smart-compact Mind the index.").text.startswith("✅") if typed else agent.post("rollover")["ok"]
    agent.history = before
    if change == "edited":
        agent.hear("Reworded?").recall(say("No."))
    agent.ask("Go on.")
    seen = agent.model.last
    assert ANCHOR in seen.text and seen.tokens < 4_000 and ("Mind the index." in seen.text) == typed
    assert "WITHDRAWN" not in seen.text
    agent.ask("And on.")
    assert agent.model.last.extends(seen)
