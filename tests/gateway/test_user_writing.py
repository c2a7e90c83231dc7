"""What a person wrote stays until a person removes it: their lines in notes, and their pins."""

import uuid

import pytest

from tests.rig import ANCHOR, Agent, call, filler, say

LINE = "Never touch ledger/tax.py; ask ann@example.com."
NOTICE = "[smart-compact notice]"


def edit(agent, text):
    agent.server.api("PUT", f"/sessions/{agent.session}/notes", {"text": text})


def read(agent):
    return agent.use("ctx_notes", op="read")


def test_the_model_is_told_of_an_edit_once_and_its_next_write_keeps_the_persons_lines(agent):
    agent.use("ctx_notes", op="write", text="Plan: herbs.")
    edit(agent, f"\ufeffPlan: herbs.\r\n\r\n{LINE}")
    agent.work("Go on.", 10, 10)
    assert agent.model.last.text.count(LINE) == 1 and agent.model.cache_breaks == 0
    assert "stay" in agent.use("ctx_notes", op="write", text="Plan: roots.")
    assert read(agent).endswith(f"Plan: roots.\n{LINE}") and NOTICE not in str(agent.history)


@pytest.mark.parametrize("back_to", ["the last turn", "before the note"])
def test_a_persons_lines_outlast_a_typed_command_and_a_rewind(new_agent, back_to):
    agent = new_agent()
    agent.ask("Hello.")
    places = {"before the note": list(agent.history)}
    agent.use("ctx_notes", op="write", text="Plan: herbs.\nWrong.")
    places["the last turn"] = list(agent.history)
    agent.ask("Go on.", "A poor answer.")
    agent.ask("/turnleaf")
    edit(agent, f"Plan: herbs.\n{LINE}")
    agent.history = places[back_to]
    agent.ask("Go on.", "A better one.")
    assert LINE in agent.model.last.text
    assert read(agent) == (LINE if back_to == "before the note" else f"Plan: herbs.\n{LINE}")


def test_a_line_that_the_person_removes_is_gone_from_later_windows(new_agent):
    agent = new_agent()
    agent.work("Build.", 5_000, 5_000)
    edit(agent, f"{LINE}\nUse tabs.")
    agent.use("ctx_notes", op="append", text="Built.")
    edit(agent, "Use tabs.\nBuilt.")
    agent.ask("/smart-compact")
    agent.ask("Go on.")
    assert "Use tabs." in agent.model.last.text and "ledger" not in agent.model.last.text


def test_a_pin_is_seen_at_once_and_word_for_word_in_every_window(new_agent, protocol):
    agent = new_agent(protocol, window=32_000, family="claude" if protocol == "messages" else "model")
    agent.ask("Hello.")
    assert agent.ask(f"/turnleaf pin {LINE}").text.startswith("✅ Pinned as #1")
    agent.work("Build.", *[3_000] * 20)
    assert all(seen.text.count(LINE) == 1 for seen in agent.model.seen[1:])
    assert agent.model.cache_breaks == agent.state()["windowNo"] - 1 > 0


def test_unpinning_tells_the_model_and_leaves_the_other_pins(new_agent):
    agent = new_agent()
    agent.work("Build.", 5_000, 5_000)
    for text in ("pin Prices are in pence.", "pin Use tabs.", "pin Use tabs."):
        agent.ask(f"/turnleaf {text}")
    agent.ask("/smart-compact")
    agent.work("Go on.", 5_000, 5_000)
    assert agent.model.last.text.count("pence") == agent.model.last.text.count(NOTICE) == 1
    assert agent.ask("/turnleaf unpin 1").text == "✅ Pin #1 removed\nPins:\n1. Use tabs."
    agent.ask("And on.")
    assert "no earlier pin of it does:\n1. Use tabs." in agent.model.last.text
    agent.ask("/smart-compact")
    agent.ask("Again.")
    assert f"{ANCHOR}3" in agent.model.last.text and "pence" not in agent.model.last.text
    assert "1. Use tabs." in agent.ask("/turnleaf").text


@pytest.mark.parametrize(
    "typed", ["pin", "unpin", "unpin 2", "unpin 0", "unpin ²", "pin " + filler("long", 7_000)], ids=range(6)
)
def test_a_bad_pin_or_number_is_refused_and_changes_nothing(new_agent, typed):
    agent = new_agent()
    agent.ask("/turnleaf pin Use tabs.")
    receipt = agent.ask(f"/turnleaf {typed}").text
    assert receipt.startswith("❌") and receipt.endswith("Pins:\n1. Use tabs.")


def test_a_fork_has_the_pins_and_the_persons_lines_but_not_the_models_later_notes(new_agent):
    agent = new_agent()
    agent.ask("Hello.", call("bash"), "Hello there.")
    shared = list(agent.history)
    agent.use("ctx_notes", op="write", text=filler("later", 200))
    edit(agent, f"{filler('later', 200)}\n{LINE}")
    agent.ask("/turnleaf pin Use tabs.")
    fork = new_agent()
    fork.history = shared
    fork.work("Another way.", 10, 10, 10)
    assert read(fork) == LINE and "Use tabs." in fork.model.last.text


def test_pins_are_given_where_tools_and_reminders_are_not(start_server):
    agent = Agent(start_server('[rollover]\nupstreams_without_tools = ["rig"]\n'))
    agent.work("Build.", 5_000, 5_000)
    agent.ask(f"/turnleaf pin {LINE}")
    for _ in range(2):
        agent.work("Go on.", 5_000, 5_000)
        assert agent.model.last.text.count(LINE) == 1 and "ctx_notes" not in agent.model.last.text
        assert agent.post("rollover")["ok"]


@pytest.mark.parametrize("greeting", ["Hello! How can I help?", filler("Welcome", 200)], ids=["short", "long"])
def test_chats_that_open_with_an_apps_greeting_share_nothing(new_agent, greeting):
    greeting += uuid.uuid4().hex[:4]
    first, second = (new_agent().hear("Hello").recall(say(greeting)) for _ in range(2))
    first.ask("Audit ACME.", "On it.")
    first.ask("/turnleaf pin PRIVATE")
    edit(first, "PRIVATE too")
    second.ask("Write a poem.", "Roses.")
    assert "PRIVATE" not in second.model.last.text
