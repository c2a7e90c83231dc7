"""What `turnleaf doctor` finds."""

import json
import os
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from engine.agents.launchers import LAUNCHERS
from tests.agents.background import Background
from tests.agents.real import PROGRAMS
from tests.agents.test_run import User
from tests.rig.server import TURNLEAF
from tests.team.members import Member


@pytest.fixture
def user(tmp_path, provider):
    with Background(provider) as server:
        user = User(tmp_path, server.env | {"CODEX_API_KEY": "unused"})
        user.server = server
        yield user


def said(user, *arguments, **env):
    process = user.start(*arguments, **env)
    return "".join(process.communicate(timeout=90)), process.returncode


def faults(user, **env):
    """The faults by heading. The exit status says whether there are any."""
    report, status = said(user, "doctor", **env)
    sections = (section.partition("\n") for section in report.split("\n\n"))
    found = {
        heading.split()[0]: " ".join(re.findall("❌ (.*)", lines)) for heading, _, lines in sections if "❌" in lines
    }
    assert status == bool(found) and "Traceback" not in report, report
    return found


def hello(server, agent, token):
    body = {"api": 1, "agent": agent}
    assert server.fetch("POST", "/api/plugin/hello", body, {"authorization": f"Bearer {token}"}).status == 200


def test_it_follows_a_set_up_from_none_to_a_plugin_that_has_loaded(user):
    report, status = said(user, "doctor")
    assert status == 0 and all(f"`turnleaf setup {name}` changes that" in report for name in LAUNCHERS)
    assert "Its version is 0.2.1, and 0.73.1 was tested" in report

    said(user, "setup", "--no-gateway", "pi")
    report, status = said(user, "doctor")
    assert status == 0 and "its plugin alone" in report and "has not been heard from" in report
    hello(user.server, "pi", user.server.token)
    user.server.stop()
    report, status = said(user, "doctor")
    assert status == 0 and "Its plugin has loaded, and was last heard from" in report and "not running" in report


def test_each_fault_names_the_command_that_mends_it(user):
    for name in LAUNCHERS:
        said(user, "setup", "--gateway", name)
    assert list(found := faults(user)) == ["codex"] and "wait to be trusted" in found["codex"]

    (user.folder / ".pi/agent/extensions/turnleaf.js").unlink()
    (user.folder / "bin/dsh").unlink()
    settings = json.loads((user.folder / ".claude/settings.json").read_text())
    user.write(".claude/settings.json", settings | {"disableAllHooks": True})
    user.write("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}})
    codex = user.folder / ".codex/config.toml"
    codex.write_text(f'model_provider = "ollama"\n{codex.read_text()}\n[features]\nplugins = false\n')
    config = (user.server.home / "config.toml").read_text()
    user.server.stop()
    user.server.configure("[memory]\nprojects = False")
    found = faults(user, OPENCODE_PURE="1", TURNLEAF_OFF="1")
    wanted = {
        "Turnleaf": ["config.toml must be TOML", "`unset TURNLEAF_OFF`", "`turnleaf start`"],
        "claude": ["disableAllHooks", "project/.claude", "`turnleaf run --gateway claude`"],
        "codex": ["`codex features enable plugins`", "ollama, is not reached through the gateway"],
        "dsh": ["not on PATH", "`turnleaf setup dsh --undo`"],
        "opencode": ["`unset OPENCODE_PURE`"],
        "pi": ["extensions/turnleaf.js", "`turnleaf setup pi --gateway`"],
    }
    assert {name: [text for text in texts if text in found[name]] for name, texts in wanted.items()} == wanted

    (user.server.home / "config.toml").write_text(config)
    said(user, "setup", "pi", "--gateway")
    assert not {"pi", "Turnleaf"} & faults(user).keys()


def test_a_set_up_of_an_earlier_release_is_to_be_made_again(user):
    said(user, "setup", "pi")
    record = user.server.home / "setup/pi.json"
    record.write_text(json.dumps({key: json.loads(record.read_text())[key] for key in ("edits", "folders")}))
    assert "Another version" in faults(user)["pi"]
    said(user, "setup", "pi")
    assert not faults(user)


def test_a_teams_server_is_asked_when_it_last_heard(tmp_path, server):
    user, key = User(tmp_path, server.env | {"TURNLEAF_HOME": str(tmp_path / "data")}), Member(server).token
    said(user, "setup", "pi", "--server", server.url, "--key", key)
    hello(server, "pi", key)
    report, status = said(user, "doctor")
    assert status == 0 and f"at {server.url}" in report and "Its plugin has loaded" in report and key not in report


def test_the_versions_called_tested_are_those_that_the_tests_run(real):
    agent = real("pi")
    pinned = re.findall(r"@([\d.]+)$", (Path(__file__).parent / "versions.txt").read_text(), re.MULTILINE)
    assert {each.tested for each in LAUNCHERS.values()} == {*pinned, version("deepseek-harness-sdk")}
    env = agent.env | {"PATH": os.pathsep.join(map(str, PROGRAMS))}
    report = subprocess.check_output([TURNLEAF, "doctor"], env=env, text=True)
    assert report.count("is the one that was tested") == len(LAUNCHERS)
