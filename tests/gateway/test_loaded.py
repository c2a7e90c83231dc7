"""What an agent sends only once outlasts a rollover: skills, rules in a result, an "unchanged" file, an image."""

import re

import pytest

from tests.gateway.test_orders import build, next_window
from tests.rig import call, filler, image

RULES = "\n".join(f"{n}. Check item STEP_{n:02} of the release list before you go on." for n in range(60))
SKILL = f'<skill_content name="release">\n{RULES}\n</skill_content>'
FILE = (
    f"<content>\n1: BODY\n</content>\n\n<system-reminder>\nInstructions from: /a/AGENTS.md\n{RULES}\n</system-reminder>"
)


@pytest.mark.parametrize(("tool", "result"), [("skill", SKILL), ("read", FILE)], ids=["skill", "rules"])
def test_instructions_in_a_result_are_in_every_window(new_agent, protocol, tool, result):
    agent = new_agent(protocol, window=32_000)
    agent.tools = [*agent.tools, "skill"]
    agent.ask("Release it.", call(tool, name="release", result=result), "Loaded.")
    build(agent.hear("Now the next one."))
    for _ in range(2):
        text = next_window(agent).text
        assert text.count(RULES) == 1 and "1: BODY" not in text


@pytest.mark.parametrize(
    "frame",
    [
        "Base directory for this skill: /skills/release\n\n{}",
        "<skill>\n<name>release</name>\n{}\n</skill>",
        '<skill name="release" location="/skills">\n{}\n</skill>\n\nnow',
    ],
    ids=["claude", "codex", "pi"],
)
def test_a_skill_that_came_as_a_text_outlasts_later_requests(new_agent, frame):
    agent = new_agent(window=32_000)
    agent.ask("Release it.")
    build(agent.hear(frame.format(RULES)))
    agent.step("Released.")
    build(agent.hear("And tag it."))
    assert next_window(agent).text.count(RULES) == 1


def test_a_skill_with_no_room_is_named_with_its_seq(new_agent):
    agent, skill = new_agent(window=32_000), SKILL.replace(RULES, filler("rule", 13_000))
    agent.tools = [*agent.tools, "skill"]
    agent.hear("Release it.").step(call("skill", name="release", result=skill))
    text = next_window(agent).text
    seq = next(event["seq"] for event in agent.events() if event["text"] == skill)
    assert skill not in text and f"load it again: release (seq {seq})" in text


def test_a_printed_file_that_looks_like_a_skill_is_none(new_agent):
    agent = new_agent(window=32_000)
    agent.hear("Look at it.").step(call("bash", command="cat notes", result=SKILL))
    assert RULES not in next_window(agent).text


def test_a_result_that_refers_to_one_outside_the_window_gets_its_seq(new_agent, protocol):
    agent, stub = new_agent(protocol, window=32_000), "File unchanged since last read."
    agent.hear("Edit it.").step(call("bash", command="cat a.py", result=RULES))
    agent.step(call("bash", command="cat a.py", result=stub))
    build(agent)
    assert "has left the window" not in agent.model.last.text
    before = next_window(agent)
    agent.step(call("bash", command="cat a.py", result=stub))
    agent.step(call("bash", command="cat b.py", result=stub))
    seq, told = next(event["seq"] for event in agent.events() if event["text"] == RULES), agent.model.last
    agent.step("Edited.")
    assert re.findall(r"has left the window.* seq (\d+)", agent.model.last.text) == [str(seq)]
    assert told.extends(before) and agent.model.last.extends(told)


def test_recall_returns_an_image_as_an_image_where_the_protocol_allows(new_agent, protocol):
    agent, picture = new_agent(protocol, window=32_000), image()
    agent.ask("Look around.")
    agent.hear("Build this.", picture).step("I will.")
    build(agent.hear("Go on."))
    assert picture.text not in str(next_window(agent).body)
    seq = next(event["seq"] for event in agent.events() if event["kind"] == "image")
    assert f"[{seq}] (An image was attached.)" in agent.model.last.text
    agent.step("Paused.")
    result = agent.use("ctx_history", op="read", seq=seq)
    assert (picture.text in str(agent.model.last.body)) == (protocol != "chat") == ("cannot" not in result)
    told = agent.model.last
    agent.ask("Thanks.")
    assert agent.model.last.extends(told)
