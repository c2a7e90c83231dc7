"""The commands as people run them: other processes, beside a running server."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.logs.writers import Claude, Codex, Dsh, OldDsh, Pi
from tests.rig import Agent, Server, fail, filler

SECRET = "zq-private-words"


@pytest.fixture(scope="module")
def own(provider):
    with Server(provider, '[windows]\n"logged-model" = 16000\n') as server:
        yield server


def names(server):
    return {item["id"] for item in server.api("GET", "/sessions")["items"]}


def test_with_no_path_each_agents_usual_place_is_imported(own):
    places = {
        ".dsh/sessions/project/one": Dsh(),
        ".claude/projects/project": Claude(),
        ".codex/sessions/2025/03/01": Codex(),
        ".pi/agent/sessions/project": Pi(),
    }
    assert "No logs" in own.run("import").stderr
    files = {log.work("one").save(own.folder / place): log.data for place, log in places.items()}
    OldDsh(places[".dsh/sessions/project/one"].session).work("outdated").save(own.folder / ".dsh/sessions/project/one")
    (own.folder / ".claude/projects/project/stray.jsonl").write_text('{"a": 1}\n')
    done = own.run("import")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Added 32 event(s) from 4 file(s).")
    assert "stray.jsonl is in no known format" in done.stderr
    assert {log.session for log in places.values()} <= names(own)
    assert all(path.read_bytes() == data for path, data in files.items())


def test_bad_files_are_named_and_the_good_one_is_imported(own, tmp_path):
    log = Pi("red\x1b[31m").work("one")
    (tmp_path / "notes.txt").write_text("Not a log.")
    done = own.run("import", tmp_path / "notes.txt", tmp_path / "absent.jsonl", log.save(tmp_path))
    assert done.returncode == 1
    assert "notes.txt is in no known format" in done.stderr
    assert "absent.jsonl: No such file" in done.stderr
    assert "\x1b" not in done.stdout
    assert log.session in names(own)


def test_a_terminal_without_unicode_gets_its_report(own, tmp_path, monkeypatch):
    monkeypatch.setitem(own.env, "PYTHONIOENCODING", "ascii")
    assert "It fits" in own.run("scan", Pi().work("中文").save(tmp_path)).stdout


def test_scan_estimates_what_a_budget_would_have_saved(start_server, tmp_path):
    priced, log = start_server('[prices]\n"logged-model" = { input = 10, output = 0 }'), Claude().ask("Build.")
    for n in range(1, 41):
        log.usage = n * 4_000
        log.reply(f"Step {n}.", "ok")
    report = priced.run("scan", "--budget", "40k", log.save(tmp_path)).stdout
    assert "40 calls cost $32.80 (reported usage" in report and "counts no extra re-reading" in report
    assert 7 < float(report.partition("would have cost about $")[2].split()[0]) < 12


def test_scan_stores_nothing_and_foretells_the_rescue(own, tmp_path):
    small, large = Pi().work("one"), Claude().ask("Build.")
    for n in range(12):
        large.reply(f"Step {n}.", filler(f"step{n}", 2000))
    files, before = [small.save(tmp_path / "a"), large.save(tmp_path / "b")], names(own)
    report = own.run("scan", tmp_path).stdout
    assert names(own) == before
    assert "It fits" in report.partition(str(files[1]))[0]
    assert "of 16,000 (set in config.toml)" in report
    assert "1 over the window, 1 of those rescuable" in report
    own.run("import", files[1])
    receipt = own.api("POST", f"/sessions/{large.session}/rescue")["receipt"]
    assert all(line in report for line in receipt.splitlines()[1:])


def test_a_session_moves_to_another_archive_and_goes_on_there(own, start_server, tmp_path):
    agent = Agent(own, "messages")
    agent.work("Build it.", 3000, 3000)
    agent.use("ctx_notes", op="write", text="Half done.")
    assert agent.post("rollover")["ok"]
    agent.ask("Go on \ud83d.", "Going.")
    events, earlier, path = agent.events(), agent.model.last, tmp_path / "session.jsonl"
    assert own.run("export", agent.session, "-o", path).returncode == 0
    assert "File exists" in own.run("export", agent.session, "-o", path).stderr
    assert "## Window #2" in own.run("export", agent.session).stdout
    agent.server = start_server()
    assert agent.server.run("import", path).returncode == 0
    assert agent.events() == events
    assert agent.use("ctx_notes", op="read").count("Half done.") == 1
    assert agent.model.last.extends(earlier)


def test_forget_asks_first(own):
    agent = Agent(own)
    agent.ask("Hello.", "Hi.")
    assert [own.run("forget", agent.session, input=answer).returncode for answer in ("", "n\n")] == [1, 1]
    assert own.run("forget", agent.session, "absent", "--yes").returncode == 1
    assert agent.session in names(own)
    assert own.run("forget", agent.session, input="y\n").returncode == 0
    assert agent.session not in names(own)


def test_a_forgotten_session_leaves_no_trace_and_takes_nothing_else(own):
    agent, other = Agent(own), Agent(own)
    other.ask("Keep me.", "Kept.")
    agent.ask(f"Remember {SECRET}.", "I will.")
    agent.system = f"A prompt with {SECRET}."
    agent.use("ctx_notes", op="write", text=f"A note of {SECRET}.")
    agent.system = f"A refused prompt with {SECRET}."
    agent.hear("Again.").send(fail(429, "Slow down."))
    assert agent.session in own.run("search", SECRET).stdout
    assert own.run("forget", agent.session, "--yes").returncode == 0
    assert "No hits" in own.run("search", SECRET).stdout
    if "TURNLEAF_DATABASE_URL" not in os.environ:
        assert not any(SECRET.encode() in path.read_bytes() for path in own.home.glob("turnleaf.sqlite3*"))
        with closing(sqlite3.connect(own.home / "turnleaf.sqlite3")) as database:
            prompts = [zstandard.decompress(body) for (body,) in database.execute("SELECT body FROM engine_prompt")]
        assert not any(SECRET.encode() in prompt for prompt in prompts)
    lines = map(json.loads, own.run("export", other.session, "--format", "jsonl").stdout.splitlines())
    assert any(line["type"] == "prompt" and other.system in line["text"] for line in lines)

    agent.history, agent.system = [], other.system
    assert SECRET not in agent.use("ctx_notes", op="read")
    assert SECRET not in "".join(agent.archived())
    assert agent.events()[0]["seq"] == 1


def test_forget_names_the_sub_agents_that_it_leaves_and_can_take_them_too(own):
    parent, child, grandchild = family = [Agent(own) for _ in range(3)]
    child.headers["x-parent-session-id"], grandchild.headers["x-parent-session-id"] = parent.session, child.session
    for agent in family:
        agent.ask("Hello.", "Hi.")
    assert f"turnleaf forget {child.session} {grandchild.session}" in own.run("forget", parent.session, "--yes").stdout
    assert own.run("forget", child.session, "--yes", "--sub-agents").returncode == 0
    assert not {agent.session for agent in family} & set(names(own))
