"""What a log holds besides its plain messages, and copies of it that end too soon."""

import pytest

from tests.logs.looking import texts
from tests.logs.writers import Claude, Codex, Pi

STEER = "Use tabs, please."


def queue(log, operation, **fields):
    log.rows.append({"type": "queue-operation", "operation": operation, "sessionId": log.session} | fields)


@pytest.mark.parametrize("writer", [Claude, Codex])
def test_a_copy_cut_short_anywhere_adds_nothing(bring, writer):
    log = writer().work("one").work("two")
    session = bring(log).session
    for end in range(log.turns[1], len(log.rows)):
        again = bring(b"".join(log.lines[:end]))
        assert (again.events, again.session.head) == (0, session.head), end


@pytest.mark.parametrize("logged", ["never", "before", "after"])
def test_a_message_typed_mid_turn_comes_once_before_the_reply_that_saw_it(bring, logged):
    log, attachment = Claude().ask("Build it."), {"type": "queued_command", "prompt": STEER}
    queue(log, "enqueue", content="<task-notification>Done.</task-notification>")
    queue(log, "enqueue", content=STEER)
    log.reply("Building.", "built")
    if logged == "before":
        log.row("attachment", attachment=attachment)
    queue(log, "remove")
    if logged == "after":
        log.row("attachment", attachment=attachment)
    assert texts(bring(log.reply("Tabs it is.")).session)[3:] == ["built", STEER, "Tabs it is."]


def test_a_queued_message_that_starts_a_turn_or_is_taken_back_is_not_added(bring):
    log = Claude().work("one")
    queue(log, "enqueue", content="Never mind.")
    queue(log, "popAll")
    queue(log, "enqueue", content=STEER)
    queue(log, "dequeue")
    log.ask(STEER).reply("Tabs it is.", "done")
    queue(log, "remove")
    archived = texts(bring(log.reply("Finished.")).session)
    assert (archived.count(STEER), archived.count("Never mind.")) == (1, 0)


@pytest.mark.parametrize("role", [b'"usr"', b"7", b"null"])
@pytest.mark.parametrize("writer", [Claude, Codex, Pi])
def test_an_unreadable_role_gets_a_warning(bring, writer, role):
    log = writer().work("one").work("two")
    line = next(n for n, text in enumerate(log.lines, 1) if b'"role": "user"' in text)
    imported = bring(log.data.replace(b'"role": "user"', b'"role": ' + role, 1))
    assert len(imported.warnings) == 1 and imported.warnings[0].endswith(f"line {line}.")
    assert "Finished two." in texts(imported.session)
