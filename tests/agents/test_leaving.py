"""Leaving Turnleaf: what stays in an agent's own log and history must work without it."""

import json
import subprocess

import pytest

from engine.wire import compaction_items
from tests.rig import ANCHOR, Agent, fail, raw, until
from tests.rig.server import TURNLEAF
from tests.team.members import Member

TASK = "Summarise-the-logs"


def compacted_codex(real):
    agent = real("codex")
    config = agent.home / ".codex/config.toml"
    agent.write(config, "model_auto_compact_token_limit = 22000\n" + config.read_text())
    agent.server.provider.routes["/own/v1/responses"] = raw("", status=426)  # for its WebSocket
    return agent


def refuse_foreign_items(agent):
    """Like OpenAI, which has issued no compaction item here."""
    usual = agent.model.otherwise

    def move(seen):
        if any(item["type"] == "compaction" for item in seen.body["input"]):
            return fail(400, "The encrypted content could not be verified.", "invalid_encrypted_content")
        return usual(seen)

    agent.model.otherwise = move


def resume_directly(agent):
    command = ["codex", *agent.habits.resume, "-c", "model_auto_compact_token_limit=200000", "Go-on"]
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, env=agent.env, cwd=agent.folder, check=False, **quiet)


def log_of(agent):
    (log,) = agent.home.glob(".codex/sessions/*/*/*/*.jsonl")
    return log


def test_a_compacted_codex_session_resumes_without_turnleaf_and_with_it(real):
    agent = compacted_codex(real)
    refuse_foreign_items(agent)
    agent.ask(TASK, *agent.reading(*range(10)), "All read.")
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] == "compaction" and not agent.others

    agent.server.stop()
    done = resume_directly(agent)
    assert done.returncode == 0, done.stderr[-2000:]
    assert agent.steps[-1].text.count(ANCHOR) == 1 and TASK in agent.steps[-1].text
    assert "Go-on" in agent.steps[-1].text and agent.steps[-1].headers["host"] in agent.url

    agent.server.start()
    agent.ask("More-logs", *agent.reading(*range(10, 20)), "Read again.")
    assert agent.steps[-1].text.count(ANCHOR) == 1 and agent.sessions() == [agent.session]


def test_a_teams_server_cannot_reach_the_log_so_the_run_releases_it(real, monkeypatch):
    agent = compacted_codex(real)
    member = Member(agent.server)
    agent.env |= {"TURNLEAF_SERVER": agent.server.url, "TURNLEAF_KEY": member.token}
    monkeypatch.setattr(agent, "server", member)
    agent.ask(TASK, *agent.reading(*range(10)), "All read.")
    assert '"type":"compacted"' in log_of(agent).read_text()
    until(lambda: '"type":"compaction"' not in log_of(agent).read_text())


def test_release_rewrites_only_turnleafs_items_and_moves_no_byte(server, tmp_path):
    anchor = f'{ANCHOR}2 opened\n任务: say {{"type":"compaction", "x": 1}} \\ \x1b'
    (ours,) = compaction_items.as_compaction_item({"output": [{"content": [{"text": anchor}]}]})["output"]
    theirs = {"type": "compaction", "encrypted_content": "gAAAAB"}
    rows = [{"type": "compacted", "payload": {"replacement_history": [theirs, ours]}}, {"type": "event_msg"}]
    text = "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows)
    folder = tmp_path / "sessions/2026/01/02"
    folder.mkdir(parents=True)
    (folder / "rollout-empty-0.jsonl").touch()
    (log := folder / "rollout-2026-01-02-1.jsonl").write_text(text + text[:150])
    before = log.stat()

    def release():
        command = [TURNLEAF, "release"]
        return subprocess.check_output(command, env=server.env | {"CODEX_HOME": str(tmp_path)}, text=True)

    assert release() == "Released 1 session.\n"
    kept, message = json.loads(log.read_text().split("\n")[0])["payload"]["replacement_history"]
    assert (kept, message["role"], message["content"][0]["text"]) == (theirs, "user", anchor)
    assert (log.stat().st_size, log.stat().st_mtime_ns) == (before.st_size, before.st_mtime_ns)
    assert "No session needs" in release()


@pytest.mark.parametrize("kind", ["claude-modless", "codex"])
def test_an_agent_whose_own_history_grows_heavy_compacts_it_with_no_model_call(real, kind):
    agent = real(kind, config="[server]\nmax_history_mb = 0.12")
    moves = [*agent.reading(*range(24), tokens=2000), "All read."]
    assert "All read." in agent.ask(TASK, *moves)
    assert "Done." in agent.ask("Carry-on", "Done.")
    assert len(agent.steps) == len(moves) + 1 and all("title" in other.text for other in agent.others)
    assert "compaction" in [
        row["trigger"] for row in agent.server.api("GET", f"/sessions/{agent.session}/windows")["items"]
    ]
    assert all(f"HERON-{n}." in agent.archived() for n in range(24))
    assert TASK in agent.steps[-1].text and agent.steps[-1].text.count(ANCHOR) == 1


def test_an_agent_that_does_not_compact_is_asked_once_and_then_served(start_server):
    server = start_server("[server]\nmax_history_mb = 0.05")
    stranger, agent = Agent(server), Agent(server)
    assert stranger.work("Build it.", 8000, 8000).text == "Finished."
    agent.headers["x-turnleaf-compacts-on"] = "overflow"
    agent.preload("Build it.", 8000, 8000).hear("Go on.")
    assert agent.send().status == 400 and "Go on." in agent.archived()
    assert agent.step("Going.").text == "Going." and agent.ask("More.", "Done.").text == "Done."


@pytest.mark.parametrize("kind", ["opencode", "pi"])
def test_a_scripted_run_that_an_overflow_would_fail_is_given_none(real, kind):
    agent = real(kind, config="[server]\nmax_history_mb = 0.001")
    assert "All read." in agent.ask(TASK, *agent.reading(0), "All read.")
    assert agent.server.state(agent.session)["windowNo"] == 1
