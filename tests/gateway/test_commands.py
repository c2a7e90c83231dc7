"""Typed commands with words after them."""

import pytest

from tests.rig import ANCHOR, filler


@pytest.mark.parametrize("typed", ["/smart-compact ", "::smart-compact\r\n", "::smart-compact\n\nARGUMENTS: "])
def test_words_after_smart_compact_reach_the_new_window(new_agent, typed):
    agent = new_agent()
    agent.work("Build.", 5_000, 5_000)
    assert agent.ask(f"{typed}keep the\r\nherb names ").text.startswith("✅ Window #2")
    agent.ask("Go on.")
    assert "keep the herb names" in " ".join(agent.model.last.text.split()) and "ARGUMENTS" not in agent.model.last.text


@pytest.mark.parametrize("typed", ["/turnleaf", "::turnleaf ", "$turnleaf", "\ufeff/turnleaf:turnleaf help\r\n"])
def test_turnleaf_alone_says_how_the_session_stands(new_agent, typed):
    agent = new_agent()
    agent.work("Build.", 16_000)
    receipt = agent.ask(typed).text
    assert receipt.startswith("✅ Window #1 is ") and "% full" in receipt and "/turnleaf undo" in receipt
    assert f"{agent.server.url}/sessions/{agent.session}/" in receipt and len(agent.model.seen) == 2


def test_undo_takes_back_the_last_rollover(agent):
    agent.work("Build.", filler("OLD", 5_000), 5_000)
    assert agent.ask("/turnleaf undo").text.startswith("❌")
    agent.ask("/smart-compact")
    assert agent.ask("/turnleaf undo").text.startswith("✅")
    agent.ask("Go on.")
    assert "OLD 99:" in agent.model.last.text and ANCHOR not in agent.model.last.text
    assert "undo" not in str(agent.model.last.body[agent.dialect.HISTORY])


@pytest.mark.parametrize("typed", ["/turnleaf udno", "/turnleaf undo everything"])
def test_a_mistyped_subcommand_changes_nothing_and_lists_the_right_ones(new_agent, typed):
    agent = new_agent()
    agent.work("Build.", 5_000, 5_000)
    agent.ask("/smart-compact")
    receipt = agent.ask(typed).text
    assert receipt.startswith("❌") and typed in receipt and "Commands:" in receipt and agent.state()["windowNo"] == 2


@pytest.mark.parametrize("text", ["/turnleaf/docs is empty", "/turnleafy", "/rescue the cat"])
def test_a_text_that_only_starts_like_a_command_goes_to_the_model(new_agent, text):
    assert new_agent().ask(text, "The model's.").text == "The model's."


def test_the_api_runs_the_same_commands(new_agent):
    agent = new_agent()
    agent.ask("Hello.")
    path = f"/sessions/{agent.session}/command"
    assert agent.server.api("POST", path, {"text": "/turnleaf pin Use tabs."})["ok"]
    assert "1. Use tabs." in agent.ask("/turnleaf").text
    with pytest.raises(AssertionError, match="no command"):
        agent.server.api("POST", path, {"text": "Hello."})
