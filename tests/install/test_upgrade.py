"""The data folder and the exports of every release open whole, and its sessions go on. Never remake one of them."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from copy import copy
from importlib.metadata import version

import psycopg
import pytest
from django.core.management import call_command

from tests.install.specimen import DUMMY_KEY, FOLDERS, IN_MID_TURN, contents
from tests.rig import ANCHOR, Agent, Rules, Server, call, think
from tests.rig.server import fresh_database
from tests.team.conftest import postgres  # noqa: F401

MIGRATE = """
import sys, django
django.setup()
from django.db import connection
from django.db.migrations import executor, loader
migrator = executor.MigrationExecutor(connection)
migrator.loader = loader.MigrationLoader(connection, replace_migrations=False)
migrator.migrate(list(zip(sys.argv[1::2], sys.argv[2::2])))
"""

every_folder = pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)


def read(path):
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else []


@pytest.fixture(params=["sqlite", "postgresql"])
def unstarted(request, provider):
    """A server with an empty database of either kind."""
    with ExitStack() as stack:
        url = ""
        if request.param == "postgresql":
            url = stack.enter_context(fresh_database(request.getfixturevalue("postgres").url))
        yield stack.push(Server(provider, env={"TURNLEAF_DATABASE_URL": url}))


def copy_to_postgres(server):
    """Give the server's database the tables of the release that made its folder, and that folder's rows."""
    with closing(sqlite3.connect(server.home / "turnleaf.sqlite3")) as old:
        applied = old.execute("SELECT app, max(name) FROM django_migrations GROUP BY app").fetchall()
        env = server.env | {"DJANGO_SETTINGS_MODULE": "config.settings"}
        subprocess.run([sys.executable, "-c", MIGRATE, *sum(applied, ())], env=env, check=True, capture_output=True)
        tables = old.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'engine%'").fetchall()
        with psycopg.connect(server.env["TURNLEAF_DATABASE_URL"]) as new:
            for (table,) in [("auth_user",), *tables]:
                rows = old.execute(f"SELECT * FROM {table}")
                columns = [f'"{column[0]}"' for column in rows.description]
                with new.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copying:
                    for row in rows:
                        copying.write_row(row)
                if '"id"' in columns:
                    new.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    (server.home / "turnleaf.sqlite3").unlink()


@every_folder
def test_a_released_folder_opens_whole_and_goes_on(unstarted, folder):
    server = unstarted
    shutil.copytree(folder, server.home, dirs_exist_ok=True)
    if server.env["TURNLEAF_DATABASE_URL"]:
        copy_to_postgres(server)
    server.start()
    verified = server.run("verify")
    assert (verified.returncode, verified.stderr) == (0, "")
    colleague = copy(server)
    colleague.token, colleague.base_url = DUMMY_KEY, f"{server.url}/to/{DUMMY_KEY}/rig"
    for old in read(folder / "sessions.json.gz"):
        assert_whole_and_going_on(colleague if old["keyed"] else server, old)
    for old in read(folder / "unfinished.json.gz"):
        assert_the_turn_goes_on(server, old)
    assert server.faults() == []


@pytest.mark.parametrize("folder", sorted(path.parent for path in FOLDERS.glob("*/exports")), ids=lambda f: f.name)
def test_a_released_export_opens_whole_and_goes_on(unstarted, folder):
    unstarted.start()
    for old in (session for session in read(folder / "sessions.json.gz") if not session["keyed"]):
        path = unstarted.folder / "export.jsonl"
        path.write_bytes(gzip.decompress((folder / "exports" / f"{old['session']}.jsonl.gz").read_bytes()))
        assert unstarted.run("import", path).returncode == 0
        assert_whole_and_going_on(unstarted, old)
    assert unstarted.run("verify").returncode == 0


def assert_whole_and_going_on(user, old):
    before = old["contents"]
    assert contents(user, old["session"]) == before
    agent = resumed(user, old, old["protocol"], Rules(binds_thinking=True, no_user_after_tool=True), 8_000)
    agent.ask("And now?", "Done.")
    assert before["windows"][-1][-1] in agent.model.last.text
    assert agent.archived()[len(before["events"]) :] == ["And now?", "Done."]
    assert "OTTER-4417" in agent.use("ctx_history", op="search", query="which invoice is overdue?")
    assert "It is the rounding." in agent.use("ctx_notes", op="read")
    assert not agent.model.invalid


def assert_the_turn_goes_on(server, old):
    protocol, rules, fields = IN_MID_TURN[old["family"]]
    agent = resumed(server, old, protocol, Rules(**rules), 16_000)
    agent.fields = fields
    if old["family"] == "no-id":
        del agent.headers["x-session-id"]
    sessions = server.api("GET", "/sessions")["count"]
    agent.step([think("Look."), call("ctx_notes", op="read")], [think("Good."), "Ported."])
    seen = agent.model.last
    assert "Half ported." in seen.result and f"{ANCHOR}2" in seen.text and "EARLY 99:" not in seen.text
    assert not agent.model.invalid and server.api("GET", "/sessions")["count"] == sessions


def resumed(user, old, protocol, rules, window):
    agent = Agent(user, protocol)
    agent.session = agent.headers["x-session-id"] = old["session"]
    agent.history, agent.model = old["history"], user.provider.model(old["model"], rules=rules, window=window)
    return agent


def test_this_version_has_left_a_folder():
    assert (FOLDERS / version("turnleaf")).exists(), "Run `python -m tests.install.specimen`."


def test_the_migrations_are_up_with_the_models(db):
    call_command("makemigrations", check=True, dry_run=True)


def tables_of(database):
    """Each table's columns, indexes and foreign keys, less their order and their generated names."""
    queries = (
        "SELECT name, type, `notnull`, dflt_value, pk FROM pragma_table_info(?)",
        "SELECT `table`, `from`, `to` FROM pragma_foreign_key_list(?)",
        "SELECT `unique`, partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))"
        " FROM pragma_index_list(?) i",
    )
    with closing(sqlite3.connect(database)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type != 'index'")]
        applied = set(db.execute("SELECT app, name FROM django_migrations"))
        return applied, {name: [set(db.execute(query, [name])) for query in queries] for name in names}


def test_a_new_archive_is_the_one_that_the_migrations_would_make(provider):
    with ExitStack() as stack:
        made, migrated = (stack.push(Server(provider, env={"TURNLEAF_DATABASE_URL": ""})) for _ in range(2))
        assert made.run("verify").returncode == migrated.run("migrate").returncode == 0
        assert tables_of(made.home / "turnleaf.sqlite3") == tables_of(migrated.home / "turnleaf.sqlite3")


def test_stated_limits_outlast_the_upgrade_and_guesses_do_not(unstarted):
    server, folder = unstarted, FOLDERS / "0.2.0"
    shutil.copytree(folder, server.home, dirs_exist_ok=True)
    with closing(sqlite3.connect(server.home / "turnleaf.sqlite3")) as old, old:
        old.execute("DELETE FROM engine_limit")
        old.execute(
            "INSERT INTO engine_limit (upstream, model, window_tokens, counts_output, refuses_tools, learned) "
            "SELECT upstream, model, 7000, 0, 1, ? FROM engine_session LIMIT 1",
            [json.dumps({"refuses_briefing": True, "bound_tokens": 5000, "max_images": 0})],
        )
    if server.env["TURNLEAF_DATABASE_URL"]:
        copy_to_postgres(server)
    server.start()
    [kept] = server.api("GET", "/limits")["items"]
    assert kept["traits"] == {"windowTokens": 7000, "maxImages": 0}


def test_an_id_that_was_stored_garbled_is_found_by_either_spelling(unstarted):
    server, name = unstarted, "会话-é"
    garbled = name.encode().decode("latin-1")
    shutil.copytree(FOLDERS / "0.2.0", server.home, dirs_exist_ok=True)
    with closing(sqlite3.connect(server.home / "turnleaf.sqlite3")) as old, old:
        old.execute("UPDATE engine_session SET name = ? WHERE id = 1", [garbled])
    if server.env["TURNLEAF_DATABASE_URL"]:
        copy_to_postgres(server)
    server.start()
    assert server.events(name) == server.events(garbled) != []
    assert name in [session["id"] for session in server.api("GET", "/sessions")["items"]]


def test_the_notes_and_pins_of_four_stores_open_whole_in_one(unstarted):
    server, block = unstarted, "```\nmake\n\nmake test\n```"
    shutil.copytree(FOLDERS / "0.2.0", server.home, dirs_exist_ok=True)
    old = read(FOLDERS / "0.2.0" / "sessions.json.gz")[0]
    with closing(sqlite3.connect(server.home / "turnleaf.sqlite3")) as rows, rows:
        pins = [json.dumps(["In pence.\nAlways.", "Use tabs."]), json.dumps(["Withdrawn."]), old["session"]]
        rows.execute("UPDATE engine_session SET project = '/srv/shop', pins = ?, former_pins = ? WHERE name = ?", pins)
        (user,) = rows.execute("SELECT user_id FROM engine_session WHERE name = ?", [old["session"]]).fetchone()
        rows.execute(
            "INSERT INTO engine_projectpin (user_id, project, text) VALUES (?, '/srv/shop', 'Never push.')", [user]
        )
        rows.execute(
            "INSERT INTO engine_projectnote (user_id, project, name, text, user_lines, updated) "
            "VALUES (?, '/srv/shop', 'notes', ?, ?, '2026-01-01 00:00:00')",
            [user, f"By the model.\n{block}", json.dumps(["```", "make", "make test", "```"])],
        )
    if server.env["TURNLEAF_DATABASE_URL"]:
        copy_to_postgres(server)
    server.start()
    agent = resumed(server, old, old["protocol"], Rules(), 8_000)
    assert "1. In pence. Always.\n2. Use tabs." in agent.ask("/turnleaf").text
    assert agent.use("ctx_notes", op="read", scope="project") == f"By the model.\n{block}"
    assert "In pence.\nAlways." in agent.model.last.text and "Withdrawn" not in agent.model.last.text
    agent.use("ctx_notes", op="write", scope="project", text="```\nls\n```")
    assert agent.use("ctx_notes", op="read", scope="project") == f"```\nls\n```\n{block}"
    assert "Never push." in agent.use("ctx_notes", op="list", scope="project")
