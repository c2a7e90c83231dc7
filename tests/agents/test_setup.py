"""`turnleaf setup`, in a scratch home folder. Nothing is registered with this machine's systemd or launchd."""

import json
import plistlib
import shlex
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.agents import edits
from engine.agents.edits import Edit
from tests.agents.background import Background
from tests.agents.real import HABITS
from tests.agents.test_run import User
from tests.rig import fetch, raw, until
from tests.rig.server import TURNLEAF

UNIT = ".config/systemd/user/turnleaf.service"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It looks at the systemd unit.")


def run(agent, *command):
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run(command, env=agent.env, cwd=agent.folder, check=False, **quiet)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return done.stdout


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", HABITS)
def test_the_agents_own_command_goes_through_turnleaf_until_that_is_undone(real, kind):
    agent = real(kind)
    agent.server.provider.routes["/own/v1/responses"] = raw("", status=426)  # for Codex's WebSocket
    agent.home.mkdir(exist_ok=True)
    before = files_in(agent.home)
    run(agent, TURNLEAF, "setup", agent.name)
    written = files_in(agent.home).keys() - before.keys()

    run(agent, agent.name, *agent.habits.start, "Hello")
    (session,) = agent.server.api("GET", "/sessions")["items"]
    assert (session["agent"], session["project"]) == (agent.name, str(agent.folder))
    assert "ctx_history" in str(agent.steps[-1].tools) and agent.steps[-1].path.startswith("/own/")

    agent.session = session["id"]
    *flags, command = {"codex": ["::turnleaf"], "opencode": ["--command", "turnleaf"]}.get(
        agent.name, ["::turnleaf" if "modless" in kind else "/turnleaf"]
    )
    assert "% full" in agent.ask(command, flags=flags)  # and `turnleaf run` still works

    run(agent, TURNLEAF, "setup", agent.name, "--undo")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert not any(path.exists() for path in written)
    run(agent, agent.name, *agent.habits.start, "Hello-again")
    assert "ctx_history" not in str(agent.steps[-1].tools) and agent.sessions() == [agent.session]


@pytest.fixture
def user(tmp_path, provider):
    with Background(provider) as server:
        user = User(tmp_path, server.env)
        user.server = server
        yield user


def setup(user, *arguments, **env):
    process = user.start("setup", *arguments, **env)
    return "".join(process.communicate(timeout=90))


def test_the_users_file_keeps_its_bytes_its_link_and_their_later_edits_and_its_key_is_not_copied(user):
    text = '\ufeff{\r\n\t"env": {"ANTHROPIC_API_KEY": "sk-secret"},\r\n\t"statusLine": {"command": "mine"} }\r\n'
    kept = user.write("dotfiles/settings.json", "")
    kept.write_bytes(text.encode())
    kept.chmod(0o640)
    (link := user.folder / ".claude/settings.json").parent.mkdir()
    link.symlink_to(kept)

    shown = setup(user, "claude", "--gateway", "--dry-run")
    assert f'set env.ANTHROPIC_BASE_URL = "{user.server.url}/to/' in shown and kept.read_bytes() == text.encode()
    shown += setup(user, "claude", "--gateway")
    assert "already" in setup(user, "claude", "--gateway")
    assert json.loads(kept.read_bytes())["statusLine"] == {"command": "mine"}
    assert "sk-secret" not in shown and not any(b"sk-secret" in data for data in files_in(user.server.home).values())
    setup(user, "claude", "--undo")
    assert link.is_symlink() and kept.read_bytes() == text.encode() and kept.stat().st_mode & 0o777 == 0o640

    setup(user, "claude", "--gateway")
    kept.write_text(json.dumps(json.loads(kept.read_bytes()) | {"model": "opus"}, indent=2))
    setup(user, "claude", "--undo")
    assert json.loads(kept.read_bytes()) == json.loads(text.encode()) | {"model": "opus"}

    kept.write_text("{ broken")
    assert "Nothing was changed" in setup(user, "claude", "--gateway") and kept.read_text() == "{ broken"
    assert "not set up" in setup(user, "claude", "--undo")


@on_linux
def test_the_unit_starts_the_server_on_its_port_and_goes_with_the_last_agent(user):
    unit = user.folder / UNIT
    setup(user, "pi", NODE_EXTRA_CA_CERTS='/etc/100% "ours".pem', OPENAI_API_KEY="sk-secret")
    assert "sk-secret" not in unit.read_text() and '=/etc/100%% \\"ours\\".pem"' in unit.read_text()
    setup(user, "opencode")
    assert (unit.parent / "default.target.wants" / unit.name).resolve() == unit
    if shutil.which("systemd-analyze"):
        checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
        assert (checked.returncode, checked.stderr) == (0, "")

    user.server.stop()
    lines = [line.partition("=") for line in unit.read_text().splitlines()]
    (command,) = (shlex.split(value) for name, _, value in lines if name == "ExecStart")
    env = dict(shlex.split(value)[0].split("=", 1) for name, _, value in lines if name == "Environment")
    with subprocess.Popen(command, env=env, cwd=user.folder, stdout=subprocess.DEVNULL) as service:
        try:
            until(lambda: "is running" in user.server.run("status").stdout)
            assert fetch("GET", f"{user.server.url}/healthz").status == 200
        finally:
            user.server.stop()
        assert service.wait(30) == 0  # so the manager does not start it again

    setup(user, "pi", "--undo")
    assert unit.exists()
    setup(user, "opencode", "--undo")
    assert not list((user.folder / ".config").rglob("turnleaf*"))


def test_the_launchd_agent_is_a_property_list_of_the_same_command():
    from config.setup import login

    job = plistlib.loads(login.text(8642, "darwin").encode())
    assert job["RunAtLoad"] and job["ProgramArguments"][-3::2] == ["config.supervisor", "8642"]


def made_and_undone(text, *wanted):
    changes, edited = [], text
    for edit in wanted:
        for change, edited in edits.made(edit, edited):  # noqa: B007, B020
            changes.append(change)
    restored = edited
    for change in reversed(changes):
        restored = edits.undone(change, restored)
    assert restored == text
    return edited


KEYS = st.sampled_from(["env", "A", "B", 'q"}', "é"])
VALUES = st.recursive(st.none() | st.text(max_size=4), lambda inner: st.dictionaries(KEYS, inner), max_leaves=4)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES) | st.none(), st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_file_gets_the_settings_and_is_restored_to_the_byte(table, env, indent):
    table = {name: value for name, value in (table | {"env": env}).items() if name != "env" or env is not None}
    wanted = [Edit("", "json", ("env", "A"), '"a"'), Edit("", "json", ("env", "C"), '"c"')]
    edited = made_and_undone(json.dumps(table, indent=indent).replace("{}", "{ }") + "\n", *wanted)
    expected = json.loads(json.dumps(table).replace("{}", "{ }"))
    assert json.loads(edited) == expected | {"env": expected.get("env", {}) | {"A": "a", "C": "c"}}


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        (None, 'p.url = "new"  # written by `turnleaf setup`\n'),
        ("# mine\r\na = 1", 'p.url = "new"  # written by `turnleaf setup`\r\n# mine\r\na = 1'),
        ("# url = 'old'\n[q]\nurl='old'\n[p]\nurl='old' # !", "# url = 'old'\n[q]\nurl='old'\n[p]\nurl=\"new\" # !"),
        ('[p]\nname = "p"\n\n[q]\n', '[p]\nname = "p"\nurl = "new"\n\n[q]\n'),
        ('p = { name = "old", url = "old" }\n', 'p = { name = "old", url = "new" }\n'),
    ],
)
def test_a_toml_file_changes_in_one_string(text, edited):
    assert made_and_undone(text, Edit("", "toml", ("p", "url"), '"new"')) == edited


def test_setting_up_again_replaces_the_earlier_set_up_and_one_undo_takes_all_back(user):
    setup(user, "pi", "--budget=64k")
    assert "already" in setup(user, "pi", "--budget=64k")
    assert "plugin alone" in setup(user, "pi", "--no-gateway")
    assert not any(b"64000" in text for text in files_in(user.folder / ".pi").values())
    setup(user, "pi", "--undo")
    assert not (user.folder / ".pi").exists()


def test_claude_is_moved_from_the_gateway_to_the_plugin_alone(user):
    own = '{"model": "opus"}'
    settings = user.write(".claude/settings.json", own)
    setup(user, "claude", "--gateway")
    for flags, env in (["--no-gateway"], {}), ([], {"TURNLEAF_OFF": "1"}):
        (passed,) = user.run(*flags, "claude", **env)["settings"]
        assert passed["env"]["ANTHROPIC_BASE_URL"] == "https://api.anthropic.com"

    user.write("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}})
    shown = setup(user, "claude")
    assert "remove env.ANTHROPIC_BASE_URL" in shown and "plugin alone" in shown and settings.read_text() == own
    assert (settings.parent / "skills/turnleaf/.claude-plugin/plugin.json").exists()
    setup(user, "claude", "--undo")
    assert list(settings.parent.iterdir()) == [settings]
