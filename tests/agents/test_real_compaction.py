"""Real agents that compact by themselves, since they believe their window to be smaller than it is."""

import json

import pytest

from tests.agents.real import HABITS, RULE
from tests.rig import ANCHOR, call, think

TASK = "Summarise-the-logs"


def cramp(agent):
    """Make it compact at about 25,000 tokens."""
    match agent.name:
        case "dsh":
            patch = ".dsh/cordis.patch.yml"
            own = agent.habits.files.get(patch, "")
            config = {"thresholdRatio": 0.11 if own else 0.022, "retainTokens": 3000}  # of 200,000 or a million
            agent.write(agent.home / patch, f"{own}- {json.dumps({'id': 'compaction-basic', 'config': config})}\n")
        case "claude":
            agent.env |= {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "40"}
        case "codex":
            config = agent.home / ".codex/config.toml"
            agent.write(config, "model_auto_compact_token_limit = 25000\n" + config.read_text())
        case _:
            for name, text in agent.habits.files.items():
                agent.write(agent.home / name, text.replace("200000", "25000" if agent.name == "opencode" else "45000"))


def work(agent, *numbers):
    return [[think("The next one."), move] for move in agent.reading(*numbers, tokens=1500)]


@pytest.mark.parametrize("kind", HABITS)
def test_own_compaction_costs_no_model_call_and_loses_nothing(real, kind):
    agent = real(kind)
    cramp(agent)
    first = [call("ctx_notes", op="write", text="Job 7 is flaky."), *work(agent, *range(22)), "All read."]
    second = [call("ctx_history", op="search", query="exit0"), call("ctx_notes", op="read"), "Recalled."]
    assert "All read." in agent.ask(TASK, *first)
    assert "Recalled." in agent.ask("How-did-job-0-end?", *second)

    assert len(agent.steps) == len(first + second)
    assert all("title" in other.text for other in agent.others)
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] in ("compaction", "pressure", "manual")
    before, recalled, noted = agent.steps[-3:]
    assert before.text.count(ANCHOR) == 1 and "Job 7 is flaky." in before.text and "HERON-0." not in before.text
    assert "HERON-0." in recalled.result and "Job 7 is flaky." in noted.result
    assert all(RULE in step.text and TASK in step.text for step in agent.steps)
    assert agent.sessions() == [agent.session]
    windows = agent.server.state(agent.session)["windowNo"]
    assert agent.cache_breaks < windows <= 4
    if agent.name != "opencode":  # it cuts the newest result before anyone has seen it
        assert all(f"HERON-{n}." in step.result for n, step in enumerate(agent.steps[2:24]))
        results = "".join(event["text"] for event in agent.server.events(agent.session) if event["role"] == "tool")
        assert all(results.count(f"exit{n} was") == 1 for n in range(1, 22) if agent.name != "pi")


@pytest.mark.parametrize("kind", ["claude", "claude-modless"])
def test_claudes_compact_command(real, kind):
    agent = real(kind)
    agent.ask(TASK, *work(agent, 0, 1, 2), "All read.")
    agent.ask("/compact mind the exit codes")
    agent.ask("Carry on.", "Done.")
    assert len(agent.steps) == 5 and not agent.others
    assert agent.steps[-1].text.count(f"{ANCHOR}2") == 1 and "HERON-0." not in agent.steps[-1].text
    assert "mind the exit codes" in agent.steps[-1].text and "REMINDER: Do NOT" not in agent.steps[-1].text
    assert agent.server.state(agent.session)["windowNo"] == 2


def test_a_result_that_dsh_cut_before_sending_is_archived_whole(real):
    agent = real("dsh")
    cramp(agent)
    agent.ask(TASK, *agent.reading(0, 1, tokens=9000), call("ctx_history", op="search", query="exit1"), "Recalled.")
    assert "HERON-1." not in agent.steps[-2].text and "HERON-1." in agent.steps[-1].result
    assert not [name for seen in agent.steps + agent.others for name in seen.body if name.startswith("dsh_")]
