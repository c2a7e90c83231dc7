"""Importing opencode's SQLite file. The real opencode's is imported in tests/agents/test_plugins.py."""

import json
import sqlite3
from contextlib import closing

import pytest

from engine.agents.log_formats import logs_in, open_log, version_of
from engine.archive.models import Session
from tests.logs.looking import live, texts

SCHEMA = """
    CREATE TABLE session (id, parent_id, directory, title, time_created);
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, data);
    INSERT INTO session VALUES ('ses_main', NULL, '/shop', 'Fix the cart', 1);
"""
TOKENS = {"input": 900, "output": 20, "reasoning": 5, "cache": {"read": 100, "write": 0}}


class Opencode:
    def __init__(self, folder):
        self.file, self.now = folder / "opencode.db", 1_790_000_000_000
        with closing(sqlite3.connect(self.file)) as connection:
            connection.executescript(SCHEMA)

    def add(self, role, *parts, finished=True, **info):
        self.now += 1000
        name, time = f"msg_{self.now}", {"created": self.now} | ({"completed": self.now} if finished else {})
        data = json.dumps({"role": role, "time": time, "modelID": "coder"} | info)
        with closing(sqlite3.connect(self.file)) as connection, connection:
            connection.execute("INSERT INTO message VALUES (?, 'ses_main', ?, ?, ?)", [name, self.now, self.now, data])
            for part in parts:
                spelled = {"type": "text", "text": part} if isinstance(part, str) else part
                connection.execute("INSERT INTO part VALUES (NULL, ?, ?)", [name, json.dumps(spelled)])
        return name

    def step(self, output, **state):
        state = {"status": "completed", "input": {"command": "make"}, "output": output} | state
        tool = {"type": "tool", "tool": "bash", "callID": f"call_{self.now}", "state": state}
        return self.add("assistant", {"type": "step-start"}, tool, {"type": "step-finish", "tokens": TOKENS})


@pytest.fixture
def opencode(tmp_path):
    return Opencode(tmp_path)


@pytest.fixture
def bring_all(bring, tmp_path):
    return lambda: [bring(open_log(path).getvalue()) for path in logs_in(tmp_path)]


def test_a_compacted_session_keeps_what_opencode_hid(opencode, bring_all):
    opencode.add("user", "Fix the cart.", {"type": "text", "text": "for the screen", "ignored": True})
    opencode.step("early output")
    tail = opencode.step("pruned output", time={"compacted": 1})
    opencode.add("user", {"type": "compaction", "tail_start_id": tail})
    opencode.add("assistant", "The summary.", summary=True, finish="stop")
    opencode.add("assistant", "half a", error={"name": "APIError", "data": {"message": "Overloaded"}})
    opencode.add("assistant", "Fixed.")
    (imported,) = bring_all()

    session = Session.objects.get()
    assert (session.name, session.agent, session.title, session.window_no) == (
        "ses_main",
        "opencode",
        "Fix the cart",
        2,
    )
    assert not imported.warnings and "for the screen" not in texts(session)
    once = ["early output", "pruned output", "half a", "Fixed."]
    assert [text for text in texts(session) if text in once] == once
    assert "The summary." in live(session) and "early output" not in live(session) and "half a" not in live(session)
    assert bring_all()[0].events == 0


def test_a_reply_is_imported_once_it_is_finished_or_left_behind(opencode, bring_all):
    opencode.add("user", "Hello.")
    before = version_of(opencode.file / "ses_main")
    opencode.add("assistant", "Hel", finished=False)
    bring_all()
    assert texts(Session.objects.get()) == ["Hello."] and version_of(opencode.file / "ses_main") != before
    opencode.add("user", "Again.")
    opencode.add("assistant", "Hi.")
    bring_all()
    assert texts(Session.objects.get()) == ["Hello.", "Hel", "Again.", "Hi."]


def test_the_command_takes_the_file_and_names_a_damaged_one(server, opencode):
    opencode.add("user", "Hello from the file.")
    assert "ses_main" in server.run("import", opencode.file).stdout
    opencode.file.write_text("no database")
    refused = server.run("import", opencode.file)
    assert refused.returncode == 1 and "opencode's database cannot be read" in refused.stderr
