"""The real agents, each set up as its user would have it: with a provider and a key of their own, and no Turnleaf."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import pytest

from engine.agents import codex
from tests.rig import Part, Rules, call, filler
from tests.rig.server import TURNLEAF

PROGRAMS = [Path(__file__).parents[2] / ".tools/agents/node_modules/.bin", Path(sys.executable).parent]
KEY = "the-users-own-key"
RULE = "Never touch the vendor folder."


@dataclass
class Habits:
    """`{url}` stands for the user's provider."""

    start: list
    resume: list
    read: Callable  # the call by which a model reads a file
    env: dict
    files: dict = field(default_factory=dict)  # under HOME
    rules: Rules = field(default_factory=Rules)  # of its default model


def _codex_script(name):
    script = f"text((await tools.exec_command({json.dumps({'cmd': f'cat {name}', 'login': False})})).output)"
    return Part("call", script, f"call_{uuid.uuid4().hex}", "exec", custom=True)


_CODEX = 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\nanalytics.enabled = false\n'
_CODEX += "features = { plugins = false, apps = false }\ncheck_for_update_on_startup = false\n"
_CODEX_EXEC = ["exec", "--skip-git-repo-check"]
_OPENCODE = {
    "$schema": "https://opencode.ai/config.json",  # or opencode writes it in
    "model": "mine/coder",
    "share": "disabled",
    "permission": {"*": "allow"},
    "provider": {
        "mine": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "{url}/v1", "apiKey": KEY},
            "models": {"coder": {"limit": {"context": 200_000, "output": 2000}}},
        }
    },
}
_PI = {
    "api": "openai-completions",
    "baseUrl": "{url}/v1",
    "apiKey": KEY,
    "models": [{"id": "coder", "contextWindow": 200_000, "maxTokens": 2000}],
}
_DSH_PROVIDER = {"api": _PI["api"], "baseURL": _PI["baseUrl"], "apiKeyEnv": "MY_KEY", "models": _PI["models"]}
_DSH = [
    {"id": "llm-pi-ai", "config": {"providers": {"mine": _DSH_PROVIDER}}},
    {"id": "agent-default-model", "config": {"provider": "mine", "model": "coder"}},
]

HABITS = {
    "dsh": Habits(
        ["headless"],
        ["headless", "--session-id", "{session}"],
        lambda name: call("read", file_path=name),
        {
            "DEEPSEEK_BASE_URL": "{url}",
            "DEEPSEEK_API_KEY": KEY,
            "DSH_HOME": "{home}/.dsh",
            "DSH_TELEMETRY_DISABLED": "1",
        },
        rules=Rules(wants_reasoning=True),
    ),
    "dsh-custom": Habits(
        ["headless"],
        ["headless", "--session-id", "{session}"],
        lambda name: call("read", file_path=name),
        {"MY_KEY": KEY, "DSH_HOME": "{home}/.dsh", "DSH_TELEMETRY_DISABLED": "1"},
        {".dsh/cordis.patch.yml": "".join(f"- {json.dumps(entry)}\n" for entry in _DSH)},
    ),
    "claude": Habits(
        ["--permission-mode=default", "--allowedTools=Bash", "-p"],
        ["--permission-mode=default", "--allowedTools=Bash", "--continue", "-p"],
        lambda name: call("Bash", command=f"cat {name}"),
        {"ANTHROPIC_BASE_URL": "{url}", "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        rules=Rules(binds_thinking=True),
    ),
    # The built-in provider and the default model, which calls its tools from a script.
    "codex": Habits(
        _CODEX_EXEC,
        [*_CODEX_EXEC, "resume", "--last"],
        _codex_script,
        {"CODEX_API_KEY": KEY},
        {".codex/config.toml": _CODEX + 'openai_base_url = "{url}/v1"\n'},
    ),
    "codex-custom": Habits(
        _CODEX_EXEC,
        [*_CODEX_EXEC, "resume", "--last"],
        lambda name: call("exec_command", cmd=f"cat {name}", login=False),
        {"MY_KEY": KEY},
        {
            ".codex/config.toml": _CODEX + 'model = "coder"\nmodel_provider = "mine"\n'
            '[model_providers.mine]\nname = "Mine"\nbase_url = "{url}/v1"\nenv_key = "MY_KEY"\n'
        },
    ),
    "opencode": Habits(
        ["run"],
        ["run", "--continue"],
        lambda name: call("bash", command=f"cat {name}", description="Read a file"),
        {f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH")}
        | {"npm_config_offline": "true"},
        {".config/opencode/opencode.json": json.dumps(_OPENCODE)},
    ),
    "pi": Habits(
        ["--model", "mine/coder", "-p"],
        ["--model", "mine/coder", "--continue", "-p"],
        lambda name: call("read", path=name),
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": json.dumps({"providers": {"mine": _PI}})},
    ),
}
# With its mods off, the gateway does all of the work.
HABITS["claude-modless"] = replace(HABITS["claude"], files={".claude/settings.json": '{"disableAllHooks": true}'})


class RealAgent:
    """Runs through `turnleaf run`. Requests with tools are its steps, and get the script's moves."""

    def __init__(self, kind, server, folder, window, gateway=None):
        self.name, self.habits, self.server = kind.partition("-")[0], HABITS[kind], server
        self.home, self.folder = folder / "home", folder / "project"
        self.url, self.session = f"{server.provider.url}/own", None
        self.run_flags = {None: [], True: ["--gateway"], False: ["--no-gateway"]}[gateway]
        self.steps, self.others, self.script = [], [], []
        self.model = server.provider.model("*", rules=self.habits.rules, window=window, otherwise=self._move)
        path = os.pathsep.join([*map(str, PROGRAMS), os.environ["PATH"]])
        if not shutil.which(self.name, path=os.pathsep.join(map(str, PROGRAMS))):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"`make agents` installs {self.name}.")
        # The scripted provider is no proxy, so whatever an agent sends to the internet ends there.
        self.env = server.env | {"PATH": path, "HOME": str(self.home), "SHELL": "/bin/bash"}
        self.env |= {"HTTPS_PROXY": server.provider.url} | {k: self._filled(v) for k, v in self.habits.env.items()}
        for name, text in self.habits.files.items():
            self.write(self.home / name, text)
        for name in ("AGENTS.md", "CLAUDE.md"):
            self.write(self.folder / name, RULE)
        subprocess.run(["git", "init", "--quiet", self.folder], env=self.env, check=True)

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self._filled(text))

    def reading(self, *numbers, tokens=2000):
        """A move for each of these logs, whose middles say that job N ended with code HERON-N."""
        for n in numbers:
            halves = filler(f"job {n}", tokens // 2), filler("cleanup", tokens // 2)
            self.write(self.folder / f"job{n}.log", f"\nexit{n} was HERON-{n}.\n".join(halves))
        return [self.habits.read(f"job{n}.log") for n in numbers]

    def ask(self, text, *moves, flags=()):
        """Run one turn, of a new session and then of the same, and return what it printed."""
        self.script = list(moves)
        arguments = [*map(self._filled, self.habits.resume if self.session else self.habits.start), *flags, text]
        done = subprocess.run(
            [*self.command, *arguments],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert not self.model.invalid
        assert (done.returncode, self.script) == (0, []), done.stdout[-1000:] + done.stderr[-2000:]
        self.session = self.session or self.sessions()[0]
        return done.stdout

    def tool(self, name):
        """The name under which the last step was offered one of Turnleaf's tools."""
        return next(tool for tool in self.steps[-1].tools if tool.endswith(name))

    def calling(self, name, /, **arguments):
        """A move that calls one of Turnleaf's tools, by whichever door it came."""
        return lambda _: call(self.tool(name), **arguments)

    @property
    def command(self):
        return [TURNLEAF, "run", *self.run_flags, self.name]

    @property
    def cache_breaks(self):
        return sum(not later.extends(earlier) for earlier, later in pairwise(self.steps))

    def sessions(self):
        return [row["id"] for row in self.server.api("GET", "/sessions")["items"]]

    def archived(self):
        return "\n".join(event["text"] for event in self.server.events(self.session))

    def _move(self, seen):
        is_step = seen.tools and codex.COMPACTION not in seen.text
        (self.steps if is_step else self.others).append(seen)
        move = self.script.pop(0) if is_step and self.script else "Reading logs"
        prefixed = [tool for tool in seen.tools if isinstance(move, Part) and tool == f"mcp__turnleaf__{move.name}"]
        return replace(move, name=prefixed[0]) if prefixed else move

    def _filled(self, text):
        return (
            text.replace("{url}", self.url).replace("{home}", str(self.home)).replace("{session}", self.session or "")
        )
