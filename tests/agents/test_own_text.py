"""An agent's own text is never taken for the task, and its instructions and task list outlast a window."""

import re

import pytest

from tests.rig import Agent, call

HEADERS = {
    "dsh": "x-deepseek-harness-session-id",
    "claude": "x-claude-code-session-id",
    "codex": "thread-id",
    "opencode": "x-opencode-session-id",
    "unknown": "x-session-id",
}
REMINDER = "<system-reminder>\n{}\n</system-reminder>".format
CHILD = "0c3d1f52-8a41-4be7-9d20-5f6a7b8c9d0e"


def posing(server, name):
    agent = Agent(server, "responses" if name == "codex" else "messages")
    agent.headers = {HEADERS[name]: agent.session}
    return agent


def after_rollover(agent):
    """What the model reads in a fresh window, which opens well after all that was said so far."""
    agent.step(call("bash", command="make", result="compiled " * 4000))
    agent.step(call("bash", command="true"))
    assert agent.post("rollover")["ok"]
    agent.step("Done.")
    return agent.model.last


@pytest.mark.parametrize(
    ("name", "wording"),
    [
        ("dsh", "Current runtime context. This snapshot supersedes earlier ones.\n\nPolicy: {}"),
        ("dsh", REMINDER("This complete workspace instruction baseline replaces all earlier ones. {}")),
        ("claude", REMINDER("Codebase and user instructions are shown below.\nContents of /CLAUDE.md:\n{}")),
        ("codex", "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\n{}\n</INSTRUCTIONS>"),
        ("codex", "<environment_context>\n  <cwd>/{}</cwd>\n</environment_context>"),
        ("opencode", REMINDER("Your operational mode has changed to {}.")),
    ],
)
def test_the_newest_instruction_of_a_kind_stays(server, name, wording):
    agent = posing(server, name)
    agent.hear(wording.format("outdated"), "Fix the cart.").step("Which one?")
    agent.hear("The blue cart.", wording.format("current"))
    seen = after_rollover(agent)
    assert wording.format("current") in seen.texts("user") and "outdated" not in seen.text


def test_a_codex_sub_agent_keeps_its_assignment_and_its_newest_mode(server):
    def letter(kind, text):
        return {"type": "agent_message", "content": [{"type": "input_text", "text": f"Message Type: {kind}\n{text}"}]}

    agent = posing(server, "codex").hear("Fix the cart.")
    modes = [f"<collaboration_mode>{mode}</collaboration_mode>" for mode in ("Act", "Plan")]
    agent.history += [{"role": "developer", "content": mode} for mode in modes]
    agent.history += [letter("NEW_TASK", "Count the logs."), letter("MESSAGE", "Any news?")]
    seen = after_rollover(agent)
    assert "Count the logs." in seen.texts("other")[0] and len(seen.texts("other")) == 1
    assert seen.texts("system")[-1] == modes[1]


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        (
            "claude",
            "Codebase and user instructions are shown below.",
            "As you answer the user's questions:\n# gitStatus",
        ),
        ("claude", "Plan mode is active. Edit nothing.", "Plan mode still active (see full instructions earlier)."),
        ("opencode", "# Plan Mode - System Reminder", "Instructions from: /shop/AGENTS.md"),
        ("unknown", "House rule: use tabs.", "House rule: never push."),
    ],
)
def test_an_instruction_stays_when_another_merely_resembles_it(server, name, one, other):
    assert REMINDER(one) in after_rollover(posing(server, name).hear(REMINDER(one), REMINDER(other), "Fix it.")).text


def test_instructions_for_different_folders_all_stay(server):
    rules = [REMINDER(f"Contents of /shop/v{n}/CLAUDE.md:\n\nRule {n}.") for n in (1, 2)]
    assert set(rules) <= set(after_rollover(posing(server, "claude").hear(*rules, "Fix it.")).texts("user"))


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("dsh", [f"Background subagent {CHILD} finished.", "Its closing message:", "Rewrite the whole parser."]),
        ("dsh", [f"Agent {CHILD} sent a message: ", "Rewrite the whole parser."]),
        ("claude", [REMINDER("Note: /shop/cart.py was modified. Rewrite the whole parser.")]),
        ("claude", ["Tool loaded."]),
        ("claude", ["## Context Usage\n\n**Model:** one"]),
        ("unknown", ["<environment_details>\nIt is noon.\n</environment_details>"]),
        ("unknown", ["Ran `ls`\n```\ncart.py\n```\n\nCommand exited with code 1"]),
        ("opencode", ["Continue if you have next steps, or stop and ask for clarification."]),
    ],
)
def test_a_notice_does_not_take_the_requests_place(server, name, notice):
    agent = posing(server, name)
    agent.ask("Look around the shop.", "Seen.")
    agent.ask("Fix the blue cart.", "Waiting.")
    said = after_rollover(agent.hear(*notice)).texts("user")
    assert "Fix the blue cart." in said and notice[-1] not in said


@pytest.mark.parametrize(
    ("name", "cue"),
    [
        ("claude", "<command-name>/review</command-name>\n<command-args>{}</command-args>"),
        ("unknown", "<task-notification>The {} build failed.</task-notification>"),
        ("codex", "<subagent_notification>The {} build failed.</subagent_notification>"),
    ],
)
def test_what_the_agent_set_the_model_to_do_stays_beside_the_request_until_the_next(server, name, cue):
    agent = posing(server, name)
    agent.ask("Look around the shop.", "Seen.")
    agent.ask("Fix the blue cart.", "Waiting.")
    agent.ask(cue.format("older"), "Waiting.")
    said = after_rollover(agent.hear(cue.format("newer"))).texts("user")
    assert said[-2:] == ["Fix the blue cart.", cue.format("newer")] and cue.format("older") not in said
    assert cue.format("newer") not in after_rollover(agent.hear("Now the red cart.")).texts("user")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("claude", f"{REMINDER('Note: one')}\nFix the blue cart.\n{REMINDER('Note: two')}"),
        ("claude", "Your task is to create a detailed summary of this repository."),
        ("dsh", "Background job sync fails at night. Fix it."),
        ("codex", "<environment_context> is printed twice. Fix it."),
        ("unknown", "What did we do so far?"),
    ],
)
def test_a_request_that_looks_like_the_agents_text_stays_the_request(server, name, words):
    agent = posing(server, name)
    agent.ask("Look around the shop.", "Seen.")
    assert words in after_rollover(agent.hear(words)).texts("user")


def listing(tool, items="todos", text="content"):
    def rows(*statuses):
        return {items: [{text: f"Chore {n}", "status": status} for n, status in enumerate(statuses)]}

    return [call(tool, **rows("pending", "pending", "pending")), call(tool, **rows("completed", "in_progress"))]


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("dsh", listing("todo_write")),
        ("claude", listing("TodoWrite")),
        ("codex", listing("update_plan", "plan", "step")),
        ("opencode", listing("todowrite")),
        ("unknown", [*listing("todowrite"), call("todowrite", todos="not a list")]),
        (
            "claude",
            [
                *(call("TaskCreate", subject=f"Chore {n}", result=f"Task #{n + 5} created") for n in range(3)),
                call("TaskUpdate", taskId="5", status="completed"),
                call("TaskUpdate", taskId="6", status="in_progress"),
                call("TaskUpdate", taskId="7", status="deleted"),
            ],
        ),
    ],
)
def test_the_newest_task_list_is_in_the_anchor(server, name, calls):
    agent = posing(server, name)
    agent.hear("Do the chores.")
    for each in calls:
        agent.step(each)
    tasks = re.findall(r"^- (?:pending|in progress): (Chore \d)", after_rollover(agent).text, re.M)
    assert "Chore 1" in tasks and "Chore 2" not in tasks
