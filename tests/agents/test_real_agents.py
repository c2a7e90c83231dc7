"""Each real agent, started by `turnleaf run` in front of a scripted model."""

import pytest
from deepseek_harness import DeepSeekHarness

from tests.agents.real import HABITS, KEY, RULE
from tests.rig import ANCHOR, call, think

TASK = "Summarise-the-logs"  # opencode would quote words with spaces between them
COMMANDS = {"codex": ["$smart-compact"], "opencode": ["--command", "smart-compact"]}


@pytest.mark.parametrize("kind", HABITS)
def test_rollover_recall_and_resume(real, kind):
    agent = real(kind, window=40_000)
    files = {path: path.read_bytes() for path in agent.home.rglob("*") if path.is_file()}

    work = [[think("The next one."), move] for move in agent.reading(*range(20))]
    assert "All read." in agent.ask(TASK, call("ctx_notes", op="write", text="Job 7 is flaky."), *work, "All read.")
    assert ANCHOR in agent.steps[-1].text and "Job 7 is flaky." in agent.steps[-1].text
    assert "HERON-0." not in agent.steps[-1].text
    assert agent.cache_breaks < agent.server.state(agent.session)["windowNo"]

    printed = agent.ask("How-did-job-0-end?", call("ctx_history", op="search", query="exit0"), "Recalled.")
    assert "Recalled." in printed and "ctx_history" not in printed
    assert "HERON-0." in agent.steps[-1].result
    assert agent.sessions() == [agent.session]
    assert all(f"HERON-{n}." in agent.archived() for n in range(20))

    assert not agent.model.overflows
    assert all(RULE in step.text and TASK in step.text for step in agent.steps)
    assert all(step.path.startswith("/own/") and KEY in str(step.headers) for step in agent.steps)
    assert all(path.read_bytes() == before for path, before in files.items())

    *flags, command = COMMANDS.get(agent.name, ["::smart-compact" if "modless" in kind else "/smart-compact"])
    assert "✅" in agent.ask(command, flags=flags)
    agent.ask("Carry-on", "Done.")
    assert f"{ANCHOR}{agent.server.state(agent.session)['windowNo']} " in agent.steps[-1].text
    assert "✅" not in agent.steps[-1].text and "smart-compact</" not in agent.steps[-1].text


def test_dsh_from_its_sdk_with_only_a_base_url(real):
    agent = real("dsh", window=32_000)
    agent.script = [*agent.reading(*range(16)), "All read.", call("ctx_history", op="search", query="exit0"), "Found."]
    place = {"dsh_home": str(agent.home), "cwd": str(agent.folder), "env": agent.env}
    with DeepSeekHarness(**place, base_url=agent.server.base_url, api_key=KEY, shutdown_timeout_seconds=3) as dsh:
        assert dsh.run(TASK, session_id="logs").final_response == "All read."
        assert ANCHOR in agent.steps[-1].text and "HERON-0." not in agent.steps[-1].text
        assert dsh.run("How did job 0 end?", session_id="logs").final_response == "Found."
    assert "HERON-0." in agent.steps[-1].result and all(RULE in step.text for step in agent.steps)
    assert agent.cache_breaks < agent.server.state("logs")["windowNo"]
    assert not agent.model.invalid and not agent.model.overflows


def test_claude_with_its_provider_in_a_settings_file_and_a_sub_agent(real):
    agent = real("claude")
    agent.write(agent.home / ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "{url}/settled"}}')
    helper = call("Agent", prompt="Count the logs.", description="Count", run_in_background=False)
    agent.ask(TASK, helper, "Three.", "There are three.")
    assert all(step.path.startswith("/own/settled/") for step in agent.steps)
    main, child = sorted(agent.sessions())
    assert child.startswith(f"{main}:") and agent.server.events(child)[-1]["text"] == "Three."
    agent.session = main
    assert "✅" in agent.ask("/rescue status")
