"""What the work is measured against stays in sight, from any tracker and any agent."""

import json

import pytest

from engine.context.events import Kind, Role
from tests.context.anchor.session import BRIEF, PRESENT, Session, log

BODY = (
    "## Goal\nRefunds are rounded once, after tax has been added to every line.\n\n## Done when\n- No cent is lost.\n"
)


def test_the_newest_plan_is_quoted_whole():
    session = Session()
    session.call("ExitPlanMode", {"plan": "1. Use Kafka."}, "The user doesn't want to proceed.", failed=True)
    session.call("ExitPlanMode", {"plan": "1. Use NATS.\n2. Retry thrice."}, "User has approved your plan.")
    for session.window in range(2, 12):
        session.busy_window()
    assert session.section(BRIEF).splitlines() == ["[11] The approved plan:", "> 1. Use NATS.", "> 2. Retry thrice."]


def test_a_plan_is_called_approved_only_if_the_result_says_so():
    session = Session()
    session.call("ExitPlanMode", {"plan": "1. Use Kafka."}, "Not now.")
    assert session.section(BRIEF) == "[7] A plan that you proposed:\n> 1. Use Kafka."


def test_a_plan_stands_once_as_the_user_left_it():
    session, plan = Session(), "".join(f"{n}. Convert TABLE_{n:02} and compare its checksums.\n" for n in range(20))
    session.call("Write", {"file_path": "plans/heron.md", "content": plan})
    approval = f"User has approved your plan.\n\n## Approved Plan (edited by user):\n{plan}20. Keep TABLE_20."
    session.call("ExitPlanMode", {"plan": plan}, approval)
    assert {session.anchor().text.count(f"TABLE_{n:02}") for n in range(21)} == {1}


def test_a_plan_in_a_file_is_as_its_edits_left_it_and_open_items_come_first():
    session = Session()
    steps = "".join(f"## Step {n}\n{log(f'how {n}', 10)}- [ ] Finish step {n}\n" for n in range(30))
    session.call("write", {"path": "docs/port.md", "content": steps})
    for n in range(28):
        session.call("edit", {"path": "docs/port.md", "old": f"[ ] Finish step {n}\n", "new": f"[x] Finish step {n}\n"})
    brief = session.section(BRIEF, max_chars=6000)
    assert "how 29 step 0" in brief and "- [ ] Finish step 28" in brief and "how 3 step 5" not in brief


def test_a_document_is_a_brief_if_the_user_names_it():
    session = Session("Do what REFUNDS.md says.")
    for path in ("REFUNDS.md", "CHANGELOG.md"):
        session.call("Read", {"file_path": path}, f"     1→# {path}\n     2→Round once.")
    assert session.section(BRIEF).splitlines()[1:] == ["> # REFUNDS.md", "> Round once."]


@pytest.mark.parametrize(
    ("tool", "fetch"),
    [
        ("bash", {"command": "gh issue view 412 --comments"}),
        ("bash", {"command": "tk show pay-412"}),
        ("mcp__tracker__get_issue", {"issue_number": 412}),
        ("WebFetch", {"url": "https://git.example.com/shop/issues/412"}),
    ],
)
def test_a_document_that_was_fetched_by_its_name_is_quoted_and_given_no_state(tool, fetch):
    session, text = Session(), f"pay-412 Round refunds once\n{BODY}"
    session.call(tool, fetch, json.dumps({"body": text}) if "mcp" in tool else text)
    session.busy_window()
    assert "> - No cent is lost." in session.section(BRIEF)
    assert not any(word in line.lower() for line in session.own_lines() for word in ("ticket", "closed"))


def test_a_sub_agents_answer_is_quoted_with_what_it_was_asked():
    session = Session()
    session.call("Task", {"prompt": "Find the callers."}, "There are three callers.\n<usage>tokens: 9</usage>")
    assert session.section(BRIEF) == "[7] Task “Find the callers.”\n> There are three callers."


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "result"),
    [
        ("claude", "Agent", {"prompt": "Audit the herbs."}, "Async agent launched successfully.\nagentId: a71"),
        ("claude", "Bash", {"command": "audit the herbs"}, "Command running in background with ID: a71. Output is"),
        ("codex", "spawn_agent", {"message": "Audit the herbs."}, '{"agent_id": "a71"}'),
        ("dsh", "subagent", {"prompt": "Audit the herbs."}, "started subagent a71"),
        ("opencode", "task", {"prompt": "Audit the herbs."}, '<task id="a71" state="running">'),
    ],
)
def test_a_job_is_named_with_its_id_and_the_last_word_on_it(agent, tool, arguments, result):
    session = Session(agent=agent)
    session.call(tool, arguments, result)
    assert "with the id a71" in session.section(PRESENT) and "the herbs" in session.section(PRESENT)
    seq = session.call("poll", {"id": "a71"}, "status: completed")
    session.busy_window()
    assert f"It is last named at [{seq}]:\n> status: completed" in session.section(PRESENT)


def test_a_report_that_codex_sends_as_an_item_is_quoted():
    session, text = Session(agent="codex"), "Message Type: FINAL_ANSWER\nPayload:\nTwo herbs have no price."
    item = {"type": "agent_message", "author": "/root/herbs", "content": [{"type": "input_text", "text": text}]}
    session.add(Role.SYSTEM, Kind.OTHER, json.dumps(item), name="agent_message")
    assert "> Two herbs have no price." in session.section(BRIEF)
