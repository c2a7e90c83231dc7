"""What a person sees in the real agents' interactive terminals."""

import os
import signal

import pytest

from tests.agents.background import Background
from tests.agents.terminal import Terminal
from tests.rig import ANCHOR
from tests.rig.server import TURNLEAF

CLAUDE = (TURNLEAF, "run", "claude", "--permission-mode=default", "--allowedTools=Bash")
with_a_plugin = pytest.mark.parametrize(("kind", "flags"), [("pi", ["--model", "mine/coder"]), ("opencode", [])])


def test_claude_through_the_gateway_outlives_a_killed_server_and_starts_a_stopped_one(real):
    agent = real("claude", 40_000, server=Background)
    with Terminal(agent, *CLAUDE) as terminal:
        terminal.shows("Turnleaf · ready")
        terminal.type("Read the logs.", *agent.reading(*range(8), tokens=4000), "All read.")
        terminal.shows("All read.")
        terminal.shows(r"Turnleaf · \d+% of 40k · window #[2-9]")

        terminal.shows(r"\[ New window \]")  # the turn is over
        os.kill(agent.server.pid, signal.SIGKILL)
        terminal.type("Still there?", "Back again.")
        terminal.shows("Back again.")
        assert ANCHOR in agent.steps[-1].text and "API Error" not in terminal.screen

        agent.server.stop()
        terminal.shows("Turnleaf · paused")
        terminal.type("And now?", "Started anew.")
        terminal.shows("Started anew.")
    assert not agent.model.invalid and not any("✅" in step.text for step in agent.steps)


@with_a_plugin
def test_pi_and_opencode_show_the_meter_and_a_rollover(real, kind, flags):
    agent = real(kind, window=24_000)
    with Terminal(agent, TURNLEAF, "run", kind, *flags) as terminal:
        terminal.shows("Turnleaf · ready|Ask anything")
        terminal.type("Read the logs.", *agent.reading(*range(6), tokens=4000), "All read.")
        terminal.shows(r"Turnleaf ✅ +Window #\d opened")
        terminal.shows("All read.")
        terminal.shows(r"Turnleaf · \d+% of 24k · window #[2-9]")
        terminal.type("/turnleaf ")
        terminal.shows(r"Window #\d is \d+% full")
