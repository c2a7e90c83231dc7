"""Refusals that no single mend fits, and histories that the provider edits by itself."""

import json

import pytest

from tests.rig import ANCHOR, call, fail, raw


def refusing(agent, when, status, words):
    agent.model.otherwise = lambda seen: fail(status, words) if when(seen) else "Alive."


def test_too_many_items_open_a_window_at_once(new_agent):
    agent = new_agent("responses").preload("Build.", *["ok"] * 60)
    words = (
        "Invalid 'input': array too long. Expected an array with maximum length 100, but got an array with length 123."
    )
    refusing(agent, lambda seen: len(seen.body["input"]) > 100, 400, words)
    assert agent.ask("Go on.").text == "Alive." and len(agent.model.seen) == 2
    assert agent.state()["windowTokens"] == 64_000


def test_a_size_past_which_the_account_must_pay_is_its_budget(new_agent):
    agent = new_agent("messages", window=1_000_000).preload("Build.", *[10_000] * 24)
    refusing(agent, lambda seen: seen.tokens > 200_000, 429, "Extra usage is required for long context requests.")
    assert agent.ask("Go on.").text == "Alive."
    assert "200" in agent.ask("/turnleaf").text and agent.state()["windowTokens"] == 1_000_000


def test_a_new_window_is_the_last_remedy_and_is_dropped_if_it_does_not_help(new_agent, protocol):
    cured, incurable = (new_agent(protocol).preload("Build.", 3_000, 3_000, 100) for _ in range(2))
    refusing(cured, lambda seen: len(seen.texts("result")) > 1, 400, "The conversation state is not valid.")
    assert cured.ask("Go on.").text == "Alive." and cured.state()["windowNo"] == 2

    refusing(incurable, bool, 400, "The conversation state is not valid.")
    assert incurable.hear("Go on.").send().status == 400
    assert ANCHOR in incurable.model.last.text and incurable.state()["windowNo"] == 1


def test_a_reference_to_a_tool_that_has_gone_is_mended(new_agent):
    agent = new_agent("messages").hear("Find the tool.").recall(call("bash"))
    agent.history[-1]["content"][0]["content"] = [{"type": "tool_reference", "tool_name": "mcp__design__sync"}]
    refusing(
        agent,
        lambda seen: b"tool_reference" in seen.raw,
        400,
        "Tool reference 'mcp__design__sync' not found in available tools",
    )
    assert agent.step().text == "Alive." and len(agent.model.seen) == 2


def test_all_of_another_providers_reasoning_is_mended_at_once(new_agent):
    agent = new_agent("responses")
    for n in range(5):
        agent.hear(f"Step {n}.")
        agent.history.append(
            {
                "type": "reasoning",
                "id": f"rs_{n}",
                "summary": [],
                "content": [{"type": "reasoning_text", "text": f"Plan {n}."}],
            }
        )
        agent.history.append(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        )

    def answer(seen):
        bad = [
            i for i, item in enumerate(seen.body["input"]) if item.get("type") == "reasoning" and item.get("content")
        ]
        words = "array too long. Expected an array with maximum length 0, but got an array with length 1 instead."
        return fail(400, f"Invalid 'input[{bad[0]}].content': {words}", "array_above_max_length") if bad else "Alive."

    agent.model.otherwise = answer
    assert agent.ask("Go on.").text == "Alive." and len(agent.model.seen) == 2


def test_a_providers_summary_goes_before_a_new_windows_opening(new_agent):
    agent = new_agent("messages").preload("Build.", 5_000, 5_000).hear("Go on.")
    summary = {"type": "compaction", "content": "It is being built."}
    agent.history.append({"role": "assistant", "content": [summary, {"type": "text", "text": "Going."}]})
    agent.ask("/turnleaf pin Use tabs.")
    agent.ask("/smart-compact")
    agent.ask("And on.")
    read = json.dumps(agent.model.last.body["messages"]).rpartition('"compaction"')[2]
    assert ANCHOR in read and "Use tabs." in read


@pytest.mark.parametrize("says_so", [True, False])
def test_a_low_count_is_believed_if_the_provider_says_that_it_cleared_results(new_agent, says_so):
    agent = new_agent("messages", stream=False).preload("Build.", *[5_000] * 8)
    edits = {"applied_edits": [{"type": "clear_tool_uses_20250919", "cleared_input_tokens": 30_000}] * says_so}
    reply = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": "Hi."}],
        "stop_reason": "end_turn",
    }
    counted = {"usage": {"input_tokens": 11_000, "output_tokens": 2}, "context_management": edits}
    agent.ask("Go on.", raw(json.dumps(reply | counted), content_type="application/json"))
    assert (agent.state()["usedTokens"] == 11_002) == says_so
