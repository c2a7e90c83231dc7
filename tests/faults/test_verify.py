"""`turnleaf verify`, on an archive that a real server wrote and that is then damaged."""

import pytest

from tests.faults.archive import assert_verified, connected, file_of, on_sqlite
from tests.rig import Agent, Server, call, think

# By session: what is done to it, and what verify must then say. Each has 2 windows, a note and about 20 events.
DAMAGE = {
    "swapped": ("UPDATE engine_event SET body = extra WHERE {} AND seq = 3", "Event 3 does not match its checksum"),
    "unknown": ("UPDATE engine_event SET kind = 'x' WHERE {} AND seq = 3", "Event 3 cannot be read"),
    "holed": ("DELETE FROM engine_event WHERE {} AND seq IN (4, 5)", "Events 4 to 5 are missing"),
    "short": ("DELETE FROM engine_event WHERE {} AND seq > 12", "The head is event"),
    "looped": ("UPDATE engine_event SET parent = 9 WHERE {} AND seq = 2", "Event 2 follows event 9"),
    "adrift": ("UPDATE engine_window SET at = 999 WHERE {}", "Window #2 needs event 999"),
    "beyond": ("UPDATE engine_window SET cut = 999 WHERE {}", "Window #2 reaches past the last event"),
    "parted": ("UPDATE engine_window SET cut = 3 WHERE {}", "Window #2 cuts between a call and its result"),
    "garbled": ("UPDATE engine_window SET body = 'rubbish' WHERE {}", "Window #2 cannot be read"),
    "windowless": ("DELETE FROM engine_window WHERE {}", "The live window is #2, which is missing"),
    "unprompted": ("UPDATE engine_promptuse SET hash = hash - 2 WHERE {}", "The system prompt or tool list"),
    "misnoted": ("UPDATE engine_note SET at = 999 WHERE {}", "The note 'notes' follows event 999"),
}
OF_SESSION = "session_id = (SELECT id FROM engine_session WHERE name = '{}')"


def worked(server, name, protocol="chat"):
    agent = Agent(server, protocol)
    agent.headers["x-session-id"] = agent.session = name
    agent.work(f"Build {name}.", 2000, 2000, 2000)
    agent.ask("Note it.", [think("Hm."), call("ctx_notes", op="write", text="Built.")], "Noted.")
    assert (outcome := agent.post("rollover"))["ok"], outcome
    agent.use("ctx_history", op="search", query="build")
    return agent


@pytest.fixture(scope="module")
def stopped(provider):
    with Server(provider) as server:
        for name in (*DAMAGE, "misindexed", "sound"):
            worked(server, name)
        server.stop()
        yield server


def test_forks_rewinds_undos_and_rescues_are_no_damage(server, protocol):
    agent = worked(server, f"verified-{protocol}", protocol)
    assert agent.post("undo")["ok"]
    earlier = list(agent.history)
    agent.work("A dead end.", 500)
    agent.history = earlier
    agent.work("Another way.", 30_000, 30_000, 30_000)
    original, agent.headers["x-session-id"] = agent.session, f"fork-{protocol}"
    agent.work("And on from there.", 100)
    stuck = Agent(server, protocol, window=16_000, told=False).preload("Long ago.", *[4000] * 10)
    stuck.ask("Go on.", "Back.")
    assert_verified(server, original, f"fork-{protocol}", stuck.session)


def test_each_kind_of_damage_is_named_with_its_session(stopped):
    with connected(stopped) as database:
        for name, (statement, _) in DAMAGE.items():
            database.execute(statement.format(OF_SESSION.format(name)))
        database.execute(
            "INSERT INTO engine_prompt (user_id, hash, body) SELECT user_id, hash - 1, body FROM engine_prompt"
        )
    verdict = stopped.run("verify")
    assert verdict.returncode == 1
    for name, (_, complaint) in DAMAGE.items():
        assert f"Session {name!r}: {complaint}" in verdict.stdout
    assert "does not match its hash" in verdict.stdout
    assert "'sound'" not in verdict.stdout
    assert "Restore a backup" in verdict.stderr

    assert stopped.run("forget", "--yes", *DAMAGE).returncode == 0
    assert "Session" not in stopped.run("verify").stdout


def test_a_wrong_index_is_mended_by_the_command_that_verify_names(stopped):
    segments = f"SELECT id FROM engine_indexsegment WHERE {OF_SESSION.format('misindexed')}"
    with connected(stopped) as database:
        database.execute(f"UPDATE engine_indexshard SET body = 'rubbish' WHERE segment_id IN ({segments})")
    verdict = stopped.run("verify", "misindexed")
    assert (verdict.returncode, "nothing is lost" in verdict.stderr) == (1, True)
    assert "`turnleaf search --reindex`" in verdict.stdout
    stopped.run("search", "--reindex", "--session", "misindexed")
    assert_verified(stopped, "misindexed")


@pytest.fixture
def copy(stopped, unstarted):
    with connected(stopped) as database:
        database.execute("VACUUM INTO ?", [str(file_of(unstarted))])
    return unstarted


@on_sqlite
@pytest.mark.parametrize(("share", "complaint"), [(0, "cannot be opened"), (0.9, "damaged")])
def test_an_overwritten_file_gets_advice_and_no_traceback(copy, share, complaint):
    with file_of(copy).open("r+b") as file:
        file.seek(int(file_of(copy).stat().st_size * share))
        file.write(b"\xff" * 12_000)
    verdict = copy.run("verify")
    assert verdict.returncode == 1
    assert complaint in verdict.stderr
    assert "a backup" in verdict.stderr
    assert "Traceback" not in verdict.stderr


@on_sqlite
def test_an_archive_from_a_newer_turnleaf_is_left_alone_but_can_be_backed_up(copy):
    with connected(copy) as database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('engine', '9999_x', '2026-01-01')")
    assert "A newer Turnleaf" in copy.run("serve", "--no-open", "--port", copy.port).stderr
    assert copy.run("backup").returncode == 0
