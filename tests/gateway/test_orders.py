"""The model never loses its orders: standing instructions, and what the user said that may still bind."""

import re

import pytest

from tests.rig import ANCHOR, call, fail, filler, say

SPEC = "Export the sheet for ann@example.com.\n" + "\n".join(
    f"{n}.  Column FIELD_{n} follows rule R{n}." for n in range(15)
)


def build(agent, steps=1, tokens=3_000):
    for _ in range(steps):
        agent.step(call("bash", command="make", result=filler("log", tokens)))


def next_window(agent):
    """Work until a new window opens, and return what the model then reads."""
    number = agent.state()["windowNo"]
    while agent.state()["windowNo"] == number:
        build(agent)
    return agent.model.last


def test_the_running_request_and_its_steers_stay_verbatim_and_in_order(new_agent, protocol):
    agent = new_agent(protocol, window=32_000)
    agent.ask("Look around.")
    said = [SPEC, "btw use tabs", "continue"]
    for text in said:
        build(agent.hear(text))
    for _ in range(2):
        assert re.search(r"\s+".join(map(re.escape, said)), next_window(agent).text)


def test_unknown_text_after_each_result_does_not_displace_the_request(new_agent):
    agent = new_agent(window=32_000)
    agent.ask("Look around.")
    build(agent.hear(SPEC))
    for n in range(24):
        build(agent.hear(f"Workspace state {n}: a file is open."), tokens=2_000)
    assert agent.state()["windowNo"] > 1 and SPEC in agent.model.last.text


def test_an_order_after_a_pasted_anchor_is_a_request(new_agent):
    agent = new_agent(window=32_000)
    pasted = f"{ANCHOR}4 opened.\nTask: [1] Sort.\n\nRecall: ctx_history reads any [seq].\n\nNow mail ann@example.com."
    build(agent.hear(pasted))
    assert pasted in next_window(agent).text


def test_instructions_that_merely_open_alike_all_stay_and_a_repeated_one_stays_once(new_agent):
    agent = new_agent(window=32_000)
    for rule in ("Rule 1: use tabs.", "Rule 2: never push.", "Rule 1: use tabs."):
        agent.ask("Go on.")
        agent.history.append({"role": "system", "content": rule})
    text = next_window(agent.hear("Build.")).text
    assert text.count("Rule 1: use tabs.") == text.count("Rule 2: never push.") == 1


def test_instructions_that_pile_up_give_way_to_one_pointer_but_the_first_and_the_newest_stay(new_agent):
    agent = new_agent(window=32_000)
    rules = [filler(f"rule{chr(97 + n % 26)}{chr(97 + n // 26)}", 1_500) for n in range(30)]
    for rule in rules:
        agent.hear("Go on.").history.append({"role": "system", "content": rule})
        agent.step("Gone on.")
    text = agent.model.last.text
    assert rules[0] in text and rules[-2] in text and rules[1] not in text and not agent.model.overflows
    oldest = re.search(r"left out for lack of room: \d+\. .* at seq (\d+)", text)
    assert next(event["text"] for event in agent.events() if event["seq"] == int(oldest[1])) == rules[1]
    assert agent.model.cache_breaks == agent.state()["windowNo"] - 1


@pytest.mark.parametrize("heading", ["I have *added these files to the chat* so you can edit them.", "Edit these."])
def test_files_resent_before_each_request_outlast_a_rescue_in_their_present_version(new_agent, heading):
    agent = new_agent(window=32_000, told=False)
    agent.tools = []
    for n in range(30):
        agent.hear(f"Tidy shelf {n}.").recall(say(filler(f"{heading[0]}{n}", 1_000)))
    done = []
    for version in ("old", "new"):
        files, before = f"{heading}\n{filler(version, 9_000)}", list(agent.history)
        agent.hear(files).recall(say("I will edit those.")).ask(
            f"Rename the {version} shelf in {agent.session}.", filler(f"did {version}", 99)
        )
        assert files in agent.model.last.text and not any(old in agent.model.last.text for old in done)
        agent.history = before + agent.history[-2:]
        done.append(files)


@pytest.mark.parametrize("again", ["Next question.", "Next question, please."])
def test_a_window_opened_after_a_failed_request_holds_however_it_is_asked_again(agent, again):
    agent.work("Build.", 7_000, 7_000)
    before = list(agent.history)
    assert agent.hear("Next question.", filler("paste", 3_000)).send(fail(429, "Slow down.")).status == 429
    assert agent.post("rollover")["ok"]
    agent.history = before
    agent.hear(again, filler("paste", 3_000)).step("Answered.")
    text = agent.model.last.text
    assert f"{ANCHOR}2" in text and text.count("Next question") == 1 and "[smart-compact reminder]" not in text


@pytest.mark.parametrize("held_back", [0, 1], ids=["whole", "less its last reply"])
def test_a_summary_straight_after_a_rewind_is_of_the_branch_that_the_agent_is_on(new_agent, held_back):
    agent = new_agent("messages")
    agent.headers = {"x-claude-code-session-id": agent.session}
    agent.work("Total the logs.", 3_000, 3_000)
    before = agent.history[: len(agent.history) - held_back]
    agent.work("Delete every log.", 3_000)
    agent.history, agent.headers["x-claude-code-request-class"] = before, "compaction"
    order = "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.\n\nAdditional Instructions:\nmind the pence"
    summary = agent.hear(order).step().text
    assert "Total the logs." in summary and "mind the pence" in summary and "Delete every log." not in summary
