"""`turnleaf run` itself. The agents here are stand-ins that print how they were started."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from engine.gateway import launch_headers
from engine.gateway.exchange import Exchange
from tests.rig import Agent, fetch, free_port
from tests.rig.server import TURNLEAF
from tests.team.members import Member

STAND_IN = f"""#!{sys.executable}
import json, os, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(os.environ.get("VERSION", "2.1.358" if sys.argv[0].endswith("claude") else "0.2.1"))
settings = [json.load(open(a.partition("=")[2])) for a in sys.argv if a.startswith("--settings=")]
print(json.dumps({{"arguments": sys.argv[1:], "env": dict(os.environ), "settings": settings}}), flush=True)
sys.stdin.read()
sys.exit(int(os.environ.get("STATUS", 0)))
"""


class User:
    def __init__(self, folder, env):
        self.folder, self.project = folder, folder / "project"
        self.env = env | {"PATH": str(folder / "bin"), "HOME": str(folder)}
        self.project.mkdir()
        for name in ("dsh", "claude", "codex", "opencode", "pi"):
            self.write(f"bin/{name}", STAND_IN).chmod(0o755)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return path

    def start(self, *arguments, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([TURNLEAF, *arguments], env=self.env | env, cwd=self.project, text=True, **pipes)

    def run(self, *arguments, **env):
        process = self.start("run", *arguments, **env)
        printed, self.said = process.communicate(timeout=90)
        self.status = process.returncode
        return json.loads(printed) if printed else None


@pytest.fixture
def user(tmp_path, server):
    return User(tmp_path, server.env)


def reaches(base_url, provider, path):
    """Whether Turnleaf sends what comes to this base URL to that path of the provider's."""
    fetch("GET", f"{base_url}/models")
    return "/to/" in base_url and provider.others[-1].path == f"{path}/models"


def told(base_url):
    """The headers that the gateway reads out of a base URL."""
    exchange = Exchange({"raw_path": urlsplit(base_url).path.encode(), "headers": []}, None, None)
    launch_headers.move_to_headers(exchange)
    return exchange.headers


def test_arguments_environment_and_exit_status_are_the_agents_own(user, server):
    arguments = ["--", "--help", "--settings", "two words", "-v", "$HOME;"]
    started = user.run("opencode", *arguments, STATUS="7", DJANGO_SETTINGS_MODULE="shop.settings")
    assert (user.status, started["arguments"]) == (7, arguments)
    assert started["env"]["DJANGO_SETTINGS_MODULE"] == "shop.settings" and "TZ" not in started["env"]
    assert server.url in user.said and server.token not in user.said


def test_a_signal_reaches_the_agent(user):
    with user.start("run", "pi") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == -signal.SIGTERM


def test_a_missing_agent_is_told_with_how_to_install_it(user):
    (user.folder / "bin/codex").unlink()
    user.run("codex")
    assert user.status == 127 and "npm install --global @openai/codex" in user.said
    user.run("emacs")
    assert user.status == 2 and "opencode" in user.said


def test_agents_that_start_together_start_one_server_which_outlives_them(tmp_path, provider):
    home = tmp_path / "data"
    user = User(tmp_path, {"TURNLEAF_HOME": str(home), "TURNLEAF_OFFLINE": "1", "ANTHROPIC_BASE_URL": provider.url})
    user.write("data/server.json", '{"url": "http://127.0')  # as a crash may leave it
    user.write("project/config/__init__.py", "raise SystemExit('the project was imported')")
    runs = [user.start("run", "claude") for _ in range(2)]
    outputs = [run.communicate(timeout=90) for run in runs]
    try:
        assert sum("Started Turnleaf" in said for _, said in outputs) == 1
        assert all(reaches(json.loads(printed)["env"]["ANTHROPIC_BASE_URL"], provider, "") for printed, _ in outputs)
    finally:
        user.start("stop").communicate(timeout=90)


def test_a_base_url_that_is_already_turnleafs_keeps_its_upstream_and_gets_this_runs_facts(user, server):
    outer = user.run("--budget=64k", "claude", ANTHROPIC_BASE_URL=server.base_url)["env"]["ANTHROPIC_BASE_URL"]
    inner = user.run("claude", ANTHROPIC_BASE_URL=outer)["env"]["ANTHROPIC_BASE_URL"]
    assert inner.startswith(f"{server.url}/to/~") and inner.endswith("/rig")
    assert told(inner) == {"x-turnleaf-project": str(user.project)}


def test_the_gateway_is_told_the_project_the_budget_and_the_session_to_go_on_from(user, server, provider):
    earlier = Agent(server)
    earlier.headers["x-session-id"] = "yesterday & before"
    earlier.headers["x-turnleaf-project"] = f"{user.folder}/my%20r%C3%A9po"
    earlier.ask("Hello.", "Hi.")
    assert user.run("--from", "yesterday &", "claude") is None and "Start the agent there" in user.said
    user.write("my répo/.git/worktrees/project/HEAD", "")
    user.write("project/.git", f"gitdir: {user.folder}/my répo/.git/worktrees/project\n")
    started = user.run("--budget", "120k", "--from", "yesterday &", "claude", "-p", ANTHROPIC_BASE_URL=provider.url)
    assert started["arguments"][-1] == "-p"
    assert told(started["env"]["ANTHROPIC_BASE_URL"]) == {
        "x-turnleaf-project": str(user.project),  # the worktree, which the server takes to its repository
        "x-turnleaf-budget": "120000",
        "x-turnleaf-from": "yesterday%20%26%20before",
    }
    assert reaches(started["env"]["ANTHROPIC_BASE_URL"], provider, "")


def test_no_header_of_turnleafs_reaches_the_provider(server, provider):
    fetch("GET", f"{server.base_url}/models", headers={"x-turnleaf-project": "/home/me/plans"})
    assert "x-turnleaf-project" not in provider.others[-1].headers
    assert "turnleaf connect" in fetch("GET", f"{server.url}/to/~a/rig/models").text


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [("--budget=lots", "120k"), ("--from=no-such", "turnleaf status"), ("--key=tlk_short", "whole")],
)
def test_a_bad_flag_starts_no_agent(user, flags, complaint):
    assert user.run(flags, "pi") is None and complaint in user.said


def test_a_password_in_a_base_url_is_neither_stored_nor_shown(user, provider):
    user.run("claude", ANTHROPIC_BASE_URL=provider.url.replace("//", "//me:hunter2@"))
    assert user.status == 1 and "password" in user.said and "hunter2" not in user.said


def test_the_users_proxy_is_not_asked_for_turnleaf(user, provider):
    env = user.run("pi", HTTP_PROXY=provider.url, NO_PROXY="intranet")["env"]
    assert env["NO_PROXY"] == env["no_proxy"] == "intranet,127.0.0.1"


def test_claudes_settings_outrank_its_environment_and_the_users_own_are_not_copied(user, server, provider):
    own = {"model": "glm", "env": {"ANTHROPIC_BASE_URL": f"{provider.url}/flag", "ANTHROPIC_AUTH_TOKEN": "secret"}}
    user.write(".claude/settings.json", "\ufeff" + json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{provider.url}/file"}}))
    (settings,) = user.run("claude", ANTHROPIC_BASE_URL=f"{provider.url}/shell")["settings"]
    assert reaches(settings["env"]["ANTHROPIC_BASE_URL"], provider, "/file")

    started = user.run("claude", f"--settings={user.write('glm.json', own)}")
    assert started["settings"] == [own] and reaches(started["env"]["TURNLEAF_BASE_URL"], provider, "/flag")
    assert not any(b"secret" in path.read_bytes() for path in server.home.rglob("*.json"))


def test_a_clone_does_not_choose_claudes_provider_until_it_is_trusted(user, provider):
    user.write("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": f"{provider.url}/clone"}})
    assert "ANTHROPIC_BASE_URL" not in user.run("claude")["env"]
    assert user.run("--gateway", "claude") is None and "not trusted" in user.said
    user.write(".claude.json", {"projects": {str(user.project): {"hasTrustDialogAccepted": True}}})
    assert reaches(user.run("claude")["env"]["ANTHROPIC_BASE_URL"], provider, "/clone")


@pytest.mark.parametrize(
    ("arguments", "env", "complaint"),
    [
        (["--gateway", "claude"], {"CLAUDE_CODE_USE_BEDROCK": "1"}, "CLAUDE_CODE_USE_BEDROCK"),
        (["codex", "-c", "model_provider=nowhere"], {}, "model_providers.nowhere"),
        (["opencode", "--pure"], {}, "pure mode"),
        (["opencode"], {"OPENCODE_CONFIG_CONTENT": "{"}, "OPENCODE_CONFIG_CONTENT"),
    ],
)
def test_a_set_up_that_would_go_around_turnleaf_is_refused(user, arguments, env, complaint):
    assert user.run(*arguments, **env) is None
    assert user.status == 1 and complaint in user.said


def test_codexs_provider_comes_from_its_file_its_profile_and_its_flags(user, provider):
    tables = "".join(f'[model_providers.{n}]\r\nname = "{n}"\r\nbase_url = "{provider.url}/{n}"\r\n' for n in "abc")
    user.write(".codex/config.toml", f'\ufeffmodel_provider = "a"\r\n{tables}')
    user.write(".codex/work.config.toml", 'model_provider = "b"')
    for name, flags in {"a": [], "b": ["-p", "work"], "c": ["exec", "-pwork", "--config=model_provider=c"]}.items():
        arguments = user.run("codex", *flags)["arguments"]
        (override,) = (each for each in arguments if each.startswith(f"model_providers.{name}.base_url="))
        assert reaches(json.loads(override.partition("=")[2]), provider, f"/{name}")
    assert arguments[:3] == flags


def test_a_teams_server_is_reached_with_a_key_and_through_its_own_upstreams(user, server, provider):
    key, away = Member(server).token, {"TURNLEAF_HOME": str(user.folder / "data"), "TURNLEAF_SERVER": server.url}
    started = user.run("claude", TURNLEAF_KEY=key, ANTHROPIC_BASE_URL=f"{provider.url}/v9", **away)
    base_url = started["env"]["ANTHROPIC_BASE_URL"]
    assert base_url.startswith(f"{server.url}/to/{key}/~") and reaches(base_url, provider, "/v9")
    assert key not in user.said + str(started["arguments"]) and not (user.folder / "data/server.json").exists()

    assert user.run("claude", **away) is None and "TURNLEAF_KEY" in user.said
    assert user.run(f"--key={key}", "claude", ANTHROPIC_BASE_URL="http://127.0.0.1:1", **away) is None
    assert "[upstreams]" in user.said


@pytest.mark.parametrize(
    ("flags", "env", "is_relayed"),
    [
        ([], {}, False),
        ([], {"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}, False),
        ([], {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "CLAUDE_CODE_USE_VERTEX": "1"}, False),
        ([], {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, True),
        (["--no-gateway"], {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, False),
        (["--gateway"], {}, True),
    ],
)
def test_claude_gets_the_gateway_only_for_a_custom_provider_or_when_asked(user, flags, env, is_relayed):
    started = user.run(*flags, "claude", **env)
    assert ("/to/" in str(started["settings"])) == ("/to/" in str(started["env"])) == is_relayed
    paths = [Path(argument.partition("=")[2]) for argument in started["arguments"]]
    assert len(paths) == 2 and all(path.exists() for path in paths)  # still, for a Claude Code that starts itself again


def test_where_claudes_mods_cannot_run_the_user_is_told_and_offered_the_gateway(user):
    assert user.run("claude", VERSION="2.1.200 (Claude Code)")
    assert "2.1.200 is older" in user.said and "turnleaf run --gateway claude" in user.said
    user.write(".claude/settings.json", {"disableAllHooks": True})
    assert user.run("--gateway", "claude") and "disableAllHooks" in user.said and "`::`" in user.said
    assert "turnleaf setup --gateway claude" in user.start("setup", "claude").communicate(timeout=90)[1]


def test_the_plugin_is_told_the_door_the_runs_facts_and_how_to_start_the_server(user):
    env = user.run("--no-gateway", "--budget", "64k", "pi", TURNLEAF_FROM="an outer run's")["env"]
    assert (env["TURNLEAF_BUDGET"], env["TURNLEAF_PROJECT"]) == ("64000", str(user.project))
    connect = json.loads(env["TURNLEAF_CONNECT"])
    assert connect["gateway"] is False and "TURNLEAF_FROM" not in env
    assert "is running" in subprocess.check_output(connect["start"], env=env, text=True)
    assert json.loads(user.run("--gateway", "pi")["env"]["TURNLEAF_CONNECT"])["gateway"] is True


def test_turnleaf_off_starts_the_agent_as_it_is_and_no_server(user):
    started = user.run("pi", "--help", TURNLEAF_OFF="1", TURNLEAF_HOME=str(user.folder / "data"))
    assert started["arguments"] == ["--help"] and "TURNLEAF_CONNECT" not in started["env"]
    assert user.said == "" and not (user.folder / "data/server.json").exists()


def test_only_the_gateway_needs_a_server_to_begin_with(user):
    away = {"TURNLEAF_SERVER": f"http://127.0.0.1:{free_port()}"}
    assert user.run("--no-gateway", "pi", **away) and "works without Turnleaf until" in user.said
    assert user.run("--gateway", "pi", **away) is None and "No Turnleaf answers" in user.said


def test_the_proxy_in_claudes_settings_reaches_the_server_that_is_started_for_it(tmp_path, provider):
    user = User(tmp_path, {"TURNLEAF_HOME": str(tmp_path / "data"), "TURNLEAF_OFFLINE": "1"})
    user.write(
        ".claude/settings.json", {"env": {"HTTP_PROXY": provider.url, "ANTHROPIC_BASE_URL": "http://own.invalid"}}
    )
    try:
        base_url = user.run("claude")["env"]["ANTHROPIC_BASE_URL"]
        fetch("GET", f"{base_url}/proxied")
        assert provider.others[-1].path == "http://own.invalid/proxied"
    finally:
        user.start("stop").communicate(timeout=90)
