"""Makes this version's data folder for test_upgrade.py, once for each release: `python -m tests.install.specimen`."""

import gzip
import hashlib
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.rig import DIALECTS, Agent, Provider, Rules, Server, call, filler, image, think
from tests.team.members import Member

FOLDERS = Path(__file__).with_name("folders")
CONFIG = "[rollover]\nthresholdRatio = 0.8\n"
DUMMY_KEY = "tlk_" + "1" * 48
IN_MID_TURN = {  # by the model's family: its protocol, its rules, and more fields for the body
    "claude": ("messages", {"binds_thinking": True}, {}),
    "claude-opus-4-5": ("messages", {"thinking_leads": True}, {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
    "deepseek": ("chat", {"wants_reasoning": True}, {}),
    "gpt": ("responses", {}, {}),
    "no-id": ("chat", {}, {}),
}
KEPT = {
    "events": ["seq", "role", "kind", "text"],
    "windows": ["number", "trigger", "anchor"],
    "notes": ["name", "text"],
}


def contents(user, session):
    """What a later version must still give, through the API."""
    tables = {table: user.api("GET", f"/sessions/{session}/{table}", limit=500)["items"] for table in KEPT}
    return {table: [[row[field] for field in KEPT[table]] for row in rows] for table, rows in tables.items()}


def work(user, protocol):
    """A session with thoughts, an image, notes, a rescue and a rollover. The model is scripted."""
    agent = Agent(user, protocol, window=8_000, told=False, family="claude" if protocol == "messages" else "model")
    agent.preload("Fix the export. 修复导出。", "invoice OTTER-4417 is overdue", 3000, 3000, 3000)
    agent.hear("This is the chart.", image(8, 8))
    agent.step([think("Rounding, I think."), call("ctx_notes", op="write", text="It is the rounding.")], "Noted.")
    agent.work("Run the tests.", 1500, 50)
    assert agent.post("rollover")["ok"]
    agent.ask("Are we done?", "Nearly.")
    sent = {"protocol": protocol, "session": agent.session, "model": agent.model.name, "history": agent.history}
    return sent | {"keyed": isinstance(user, Member), "contents": contents(user, agent.session)}


def stop_in_mid_turn(server, family):
    """A session whose agent is running a tool, after a rollover, a reminder and a round with Turnleaf's tools."""
    protocol, rules, fields = IN_MID_TURN[family]
    agent = Agent(server, protocol, window=16_000, family=family, rules=Rules(**rules))
    agent.fields = fields
    if family == "no-id":
        del agent.headers["x-session-id"]
    agent.ask(
        "Read the ledger.", [think("First."), call("bash", result=filler("EARLY", 3000))], [think("So."), "Read."]
    )
    assert agent.ask("/smart-compact").text.startswith("✅")
    agent.hear("Now port it.").step([think("Big."), call("bash", result=filler("big", 4000))])
    agent.step([think("Note."), call("ctx_notes", op="write", text="Half ported.")], [think("On."), call("bash")])
    return {"family": family, "session": agent.session, "model": agent.model.name, "history": agent.history}


def main(name):
    folder = FOLDERS / name
    (folder / "exports").mkdir(parents=True)
    with Provider() as provider, Server(provider, CONFIG, env={"TURNLEAF_DATABASE_URL": ""}) as server:
        sessions = [*(work(server, protocol) for protocol in DIALECTS), work(Member(server, "colleague"), "chat")]
        unfinished = [stop_in_mid_turn(server, family) for family in IN_MID_TURN]
        for session in sessions[: len(DIALECTS)]:
            export = server.run("export", session["session"], "--format", "jsonl").stdout
            (folder / "exports" / f"{session['session']}.jsonl.gz").write_bytes(gzip.compress(export.encode()))
        server.run("search", "--reindex").check_returncode()
        server.stop()
        with closing(sqlite3.connect(server.home / "turnleaf.sqlite3", isolation_level=None)) as database:
            database.execute("DELETE FROM django_session")
            database.execute("UPDATE engine_key SET hash = ?", [hashlib.sha256(DUMMY_KEY.encode()).hexdigest()])
            database.execute("VACUUM INTO ?", [str(folder / "turnleaf.sqlite3")])
    (folder / "config.toml").write_text(CONFIG)
    (folder / "sessions.json.gz").write_bytes(gzip.compress(json.dumps(sessions).encode()))
    (folder / "unfinished.json.gz").write_bytes(gzip.compress(json.dumps(unfinished).encode()))


if __name__ == "__main__":
    main(version("turnleaf"))
