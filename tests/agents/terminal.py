"""A real agent's interactive terminal, in a tmux server of its own."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
import uuid

import pytest

from tests.agents.real import KEY
from tests.rig import until
from tests.rig.web import PATIENCE

FLAGS = {"claude": ["--permission-mode=default"]}  # its auto mode would ask a model about each call


class Terminal:
    """Use it in a `with` block. The command is by default `turnleaf run` with the agent."""

    def __init__(self, agent, *command):
        if not shutil.which("tmux"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("This needs tmux.")
        self.agent, self.command = agent, command or (*agent.command, *FLAGS.get(agent.name, ()))
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-L", f"turnleaf-{uuid.uuid4().hex[:8]}"]
        _skip_first_questions(agent)

    def __enter__(self):
        window = ("-x", "160", "-y", "60", "-c", str(self.agent.folder))
        keeping_the_screen = ("start-server", ";", "set", "-g", "remain-on-exit", "on", ";")
        self._tmux(*keeping_the_screen, "new-session", "-d", *window, *self.command)
        self.pid = int(self._tmux("display-message", "-p", "#{pane_pid}"))
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._tmux("kill-server")

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-200")

    def shows(self, pattern):
        """Wait until the screen has this, and return the match."""
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, screen := self.screen)):
            is_worth_waiting = time.monotonic() < deadline and "Pane is dead" not in screen
            assert is_worth_waiting, f"The terminal does not show {pattern!r}:\n{screen}"
            time.sleep(0.2)
        return found

    def type(self, text, *moves):
        """Send a message, to which the model answers with these moves."""
        self.agent.script = list(moves)
        before = self.screen.count(text)
        self._tmux("send-keys", "-l", text)
        until(lambda: self.screen.count(text) > before)
        time.sleep(0.3)  # or the agent takes the Enter for a part of a paste
        self._tmux("send-keys", "Enter")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def click(self, text):
        """Click with the mouse on the last place that shows this text."""
        self.shows(re.escape(text))
        lines = self._tmux("capture-pane", "-p").splitlines()
        row = max(n for n, line in enumerate(lines) if text in line)
        place = f"{lines[row].index(text) + 2};{row + 1}"
        self.press("-l", f"\x1b[<0;{place}M\x1b[<0;{place}m")

    def _tmux(self, *arguments):
        env = self.agent.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        return subprocess.run([*self.tmux, *arguments], env=env, capture_output=True, text=True, check=False).stdout


def _skip_first_questions(agent):
    if agent.name == "claude":
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(agent.folder): {"hasTrustDialogAccepted": True}},
        }
        agent.write(agent.home / ".claude.json", json.dumps(answers))
    if agent.name == "codex":
        config = agent.home / ".codex/config.toml"
        agent.write(config, f'{config.read_text()}\n[projects."{agent.folder}"]\ntrust_level = "trusted"\n')
