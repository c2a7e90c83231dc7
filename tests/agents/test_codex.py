"""The plugin in the real Codex, with and without the gateway."""

import json
import subprocess
import time

import pytest

from tests.agents.real import KEY, RULE
from tests.agents.terminal import Terminal
from tests.rig import ANCHOR, call, raw, until
from tests.rig.server import TURNLEAF

UNTRUSTED = "hooks wait to be trusted"
EXEC = ("exec", "--dangerously-bypass-hook-trust")  # nobody is there to trust them


def codex(real, kind="codex-custom", **options):
    agent = real(kind, **options)
    agent.server.provider.routes["/own/v1/responses"] = raw("", status=426)  # for its WebSocket
    return agent


def configure(agent, old, new):
    path = agent.home / ".codex/config.toml"
    path.write_text(path.read_text().replace(old, new, 1))


def run(agent, *command, **env):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, env=agent.env | env, cwd=agent.folder, timeout=120, check=False, **quiet).stdout


def trust_the_hooks(terminal):
    terminal.shows("Hooks need review")
    until(
        lambda: "› 2. Trust all" in terminal.screen or terminal.press("Down") or time.sleep(0.5)
    )  # it drops early keys
    terminal.press("Enter")
    terminal.shows("Ask Codex")


def test_the_terminal_shows_the_meter_and_a_rollover_once_the_hooks_are_trusted(real):
    agent = codex(real, "codex", window=40_000)
    agent.write(agent.home / ".codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY}))  # the terminal wants a sign-in
    assert UNTRUSTED in run(agent, *agent.command, "--version")
    with Terminal(agent) as terminal:
        trust_the_hooks(terminal)
        terminal.type("Say hello.", "Hello there.")
        terminal.shows(r"Turnleaf · \d+% of 40k · window #1")
        recall = call("ctx_history", op="search", query="exit0")
        terminal.type("Read the logs.", *agent.reading(*range(7), tokens=4000), recall, "All read.")
        terminal.shows(r"Turnleaf · \d+% of 40k · window #2")
        assert terminal.screen.count("Turnleaf ✅ Window #2 opened") == 1
        terminal.type("::turnleaf")
        terminal.shows(r"Window #2 is \d+% full")
    assert "HERON-0." in agent.steps[-1].result and '"namespace":"mcp__turnleaf' in agent.steps[-1].raw.decode()
    assert not agent.model.invalid and not any("Turnleaf ✅" in step.text for step in agent.steps)
    assert UNTRUSTED not in run(agent, *agent.command, "--version")


def test_without_the_gateway_the_anchor_joins_its_summary_and_a_dead_server_is_told_once(real):
    agent = codex(real, gateway=False)
    with Terminal(agent) as terminal:
        trust_the_hooks(terminal)
        note = call("ctx_notes", op="write", text="Job 7 is flaky.")
        terminal.type("Read the logs.", note, *agent.reading(0, 1), "All read.")
        terminal.shows(r"Turnleaf · \d+% of \d+k · window #1")
        assert "new_context" not in agent.steps[-1].tools
        terminal.type("::turnleaf pin Use tabs.")
        terminal.shows("Pinned")
        terminal.type("::smart-compact")
        terminal.shows("Type /compact")

        terminal.type("/compact")
        terminal.shows("ompacted")
        terminal.type("How did job 0 end?", call("ctx_history", op="search", query="exit0"), "Recalled.")
        terminal.shows(r"window #2")
        opening, recalled = agent.steps[-2:]
        assert all(text in opening.text for text in ("Another language model", ANCHOR, "is flaky.", "Use tabs."))
        assert opening.text.count(RULE) == 1 and "HERON-0." not in opening.text and "HERON-0." in recalled.result

        (agent.server.home / "config.toml").write_text("broken")  # so that the plugin cannot start it again
        agent.server.kill()
        for n in range(2):
            terminal.type(f"Still there {n}?", f"Yes {n}.")
            terminal.shows(f"Yes {n}.")
        agent.server.configure("")
        agent.server.start()
        terminal.type("And now?", "Back again.")
        (agent.session,) = agent.sessions()
        until(lambda: "Back again." in agent.archived())
        assert terminal.screen.count("Turnleaf is not at work") == 1
    assert agent.archived().count("Yes 0.") == 1 and not agent.model.invalid and not agent.server.faults()


@pytest.mark.parametrize("door", ["--gateway", "--no-gateway"])
def test_the_plugin_that_setup_installs_works_and_is_skipped_on_request(real, door):
    agent = codex(real)
    configure(agent, "plugins = false", "plugins = true")
    assert "until you trust it" in run(agent, TURNLEAF, "setup", door, "codex")

    for command in (["codex"], [TURNLEAF, "run", "codex"]):
        assert "Reading logs" in run(agent, *command, *EXEC, "Hello", TURNLEAF_OFF="1")
        assert "ctx_history" not in agent.steps[-1].tools and not agent.sessions()

    agent.script = [call("ctx_notes", op="write", text="Job 7 is flaky."), "Noted."]
    assert run(agent, "codex", *EXEC, "Hello").count("hook: Stop Completed") == 1
    (agent.session,) = agent.sessions()
    assert "Noted." in agent.archived() and "Error" not in agent.steps[-1].result
    assert run(agent, TURNLEAF, "run", "codex", *EXEC, "Hello").count("hook: Stop Completed") == 1


@pytest.mark.parametrize("kind", ["codex", "codex-custom"])
def test_a_rollover_goes_through_its_own_compaction_and_keeps_the_newest_result(real, kind):
    agent = codex(real, kind, window=40_000)
    assert "All read." in agent.ask("Read-the-logs", *agent.reading(*range(20)), "All read.")
    (log,) = agent.home.glob(".codex/sessions/*/*/*/*.jsonl")
    windows = agent.server.api("GET", f"/sessions/{agent.session}/windows")["items"]
    assert [window["trigger"] for window in windows] == ["pressure"] * log.read_text().count('"type":"compacted"') != []
    assert all(f"HERON-{n}." in step.result for n, step in enumerate(agent.steps[1:]))
    assert all(step.text.count(RULE) == 1 and step.tokens < 40_000 for step in agent.steps) and not agent.others
