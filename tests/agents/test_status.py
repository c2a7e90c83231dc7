"""What the status line, its notices and `turnleaf status` say."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gateway.strict import enforce, images_in, photo
from tests.rig import Agent

SCRIPT = Path(__file__).parents[2] / "static/run/claude/status.py"


@pytest.fixture
def priced(start_server):
    return start_server('[prices]\n"*" = { input = 100, output = 100 }')


def said(agent, hook=None, **env):
    """What the script prints for Claude Code. With -S it could not import Django if it tried."""
    event = json.dumps({"session_id": agent.session, "hook_event_name": hook}).encode()
    return subprocess.check_output([sys.executable, "-IS", SCRIPT], input=event, env=agent.server.env | env).decode()


def test_the_line_and_the_command_give_the_fill_the_window_and_the_cost(priced):
    agent = Agent(priced, "messages")
    agent.headers["x-turnleaf-budget"] = "40k"
    assert said(agent) == "Turnleaf · ready"
    agent.work("PRIVATE \x1b[2J plans", 8000)
    cost, used = priced.api("GET", f"/sessions/{agent.session}")["costUsd"], agent.state()["usedTokens"]
    meter = f"{used / 40_000:.0%} of 40k · window #1 · ${cost:.2f}"
    assert cost > 0.5 and said(agent) == f"Turnleaf · {meter}"

    status = priced.run("status").stdout
    assert f"running at {priced.url}" in status and meter in status and "PRIVATE" in status and "\x1b" not in status
    assert "401" in said(agent, TURNLEAF_TOKEN="wrong")
    priced.stop()
    assert "stopped" in said(agent) and said(agent, "Stop") == ""
    assert "not running" in priced.run("status").stdout


def test_a_rescue_and_a_mend_are_each_told_once_and_without_content(server):
    agent = Agent(server, window=16_000, told=False)
    agent.work("PRIVATE plans", "PRIVATE output", 6000, 6000, 6000)
    told = json.loads(said(agent, "PostToolUse"))["systemMessage"]
    assert told.startswith("Turnleaf ✅ Rescued") and said(agent, "Stop") == ""

    enforce(agent, images_in, "This model does not support image input.")
    agent.hear("PRIVATE look", photo()).step()
    assert json.loads(said(agent, "Stop"))["systemMessage"].startswith("Turnleaf ✅ Mended · ")
    assert "PRIVATE" not in str(server.api("GET", "/status-line", sessionId=agent.session))


def test_what_happened_before_the_turn_is_no_news(server):
    agent = Agent(server, window=16_000)
    agent.work("Build it.", 6000, 6000, 6000)
    assert agent.state()["windowNo"] > 1
    assert said(agent, "UserPromptSubmit") == said(agent, "Stop") == ""
