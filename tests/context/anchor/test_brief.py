"""What the work is measured against stays in sight, from any tracker and any agent."""

import json

import pytest

from engine.context.events import Directive, Event, Tag
from tests.context.anchor.session import BRIEF, REMAINS, Session, log

BODY = (
    "## Goal\nRefunds are rounded once, after tax has been added to every line.\n\n## Done when\n- No cent is lost.\n"
)


def test_the_newest_plan_is_quoted_whole():
    session = Session()
    session.call("ExitPlanMode", {"plan": "1. Use Kafka."}, "The user doesn't want to proceed.", failed=True)
    session.call("ExitPlanMode", {"plan": "1. Use NATS.\n2. Retry thrice."}, "Approved.")
    for session.window in range(2, 12):
        session.busy_window()
    assert session.section(BRIEF).splitlines() == ["[11] The approved plan:", "> 1. Use NATS.", "> 2. Retry thrice."]


def test_a_plan_in_a_file_is_as_its_edits_left_it_and_open_items_come_first():
    session = Session()
    steps = "".join(f"## Step {n}\n{log(f'how {n}', 10)}- [ ] Finish step {n}\n" for n in range(30))
    session.call("write", {"path": "docs/port.md", "content": steps})
    for n in range(28):
        session.call("edit", {"path": "docs/port.md", "old": f"[ ] Finish step {n}\n", "new": f"[x] Finish step {n}\n"})
    brief = session.section(BRIEF, max_chars=6000)
    assert "how 29 step 0" in brief and "- [ ] Finish step 28" in brief and "how 3 step 5" not in brief
    assert "2 items: Finish step 28; Finish step 29" in session.section(REMAINS)


def test_a_document_is_a_brief_if_the_user_names_it():
    session = Session("Do what REFUNDS.md says.")
    for path in ("REFUNDS.md", "CHANGELOG.md"):
        session.call("Read", {"file_path": path}, f"     1→# {path}\n     2→Round once.")
    assert session.section(BRIEF).splitlines()[1:] == ["> # REFUNDS.md", "> Round once."]


@pytest.mark.parametrize(
    ("tool", "fetch", "close"),
    [
        ("bash", {"command": "gh issue view 412 --comments"}, {"command": "gh issue close 412"}),
        ("bash", {"command": "jira issue view PAY-412"}, {"command": "jira issue move PAY-412 Done"}),
        ("bash", {"command": "tk show pay-412"}, {"command": "tk resolve pay-412"}),
        ("mcp__tracker__get_issue", {"issue_number": 412}, {"issue_number": 412, "state": "closed"}),
        ("WebFetch", {"url": "https://git.example.com/shop/issues/412"}, None),
    ],
)
def test_a_ticket_is_quoted_and_remains_until_it_is_closed(tool, fetch, close):
    session, text = Session(), f"pay-412 Round refunds once\n{BODY}"
    session.call(tool, fetch, json.dumps({"body": text}) if "mcp" in tool else text)
    session.busy_window()
    assert "> - No cent is lost." in session.section(BRIEF)
    assert "Round refunds once" in session.section(REMAINS)
    if close:
        session.call(tool.replace("get_", "update_"), close)
        assert "closed at" in session.section(BRIEF) and "Round refunds" not in session.section(REMAINS)


def test_tickets_that_were_fetched_together_are_told_apart():
    session = Session()
    session.run("tk show pay-1; tk show pay-2", f"* pay-1: Refunds\n{BODY}\n* pay-2: Credit notes\n{BODY}")
    session.run("tk close pay-1")
    assert [line for line in session.section(REMAINS).splitlines() if "pay-" in line] == [
        "- Not closed by you [9]: * pay-2: Credit notes"
    ]


def test_a_sub_agent_is_awaited_until_its_report_comes():
    session = Session()
    session.call("Task", {"prompt": "Find the callers."}, "There are three callers, all in billing/.")
    session.call("spawn_agent", {"message": "Audit the herbs."}, '{"agent_id": "a71"}')
    assert "three callers" in session.section(BRIEF)
    assert "Audit the herbs." in session.section(REMAINS)
    seq = session.ask("<done>a71: two herbs have no price.</done>", Tag.INJECTED)
    notice = session.path.pop()
    session.path.append(Event(seq, notice.parent, notice.block, 9, notice.time, Tag.INJECTED, Directive.NOTICE))
    assert "two herbs have no price" in session.section(BRIEF)
    assert "Audit" not in session.section(REMAINS)
