"""Each real agent, by each door that it has, through the life of one session."""

import subprocess
from dataclasses import dataclass, replace

import pytest

from tests.agents.real import RULE
from tests.rig import ANCHOR, think, until

TASK = "Summarise-the-logs"  # opencode would quote words with spaces between them
BUDGET = 40_000


@dataclass(frozen=True)
class Door:
    kind: str  # in HABITS
    gateway: bool
    pin: tuple = ("/turnleaf pin Use tabs.",)  # the arguments that type this command
    flags: tuple = ()  # of the agent's, for every turn
    resumes_small: bool = True  # the agent saves its windows
    outlives_the_server: bool = True  # its requests reach the provider while the server is down
    summarises: bool = False  # its own compaction runs, and calls a model


OPENCODE = {"pin": ("--command", "turnleaf", "pin", "Use", "tabs."), "resumes_small": False}
CODEX = {"pin": ("::turnleaf pin Use tabs.",), "flags": ("--dangerously-bypass-hook-trust",)}
DOORS = [
    Door("pi", gateway=False),
    Door("pi", gateway=True),
    Door("opencode", gateway=False, **OPENCODE),
    Door("opencode", gateway=True, **OPENCODE),
    Door("dsh", gateway=False),
    Door("dsh", gateway=True),
    Door("dsh-custom", gateway=True),
    Door("claude", gateway=False),
    Door("claude", gateway=True, outlives_the_server=False),
    Door("codex-custom", gateway=True, outlives_the_server=False, **CODEX),
    Door("codex-custom", gateway=False, summarises=True, **CODEX),
]


def work(agent, *numbers):
    return [[think("The next one."), move] for move in agent.reading(*numbers, tokens=2200)]


def times_archived(agent, *numbers):
    results = [event["text"] for event in agent.server.events(agent.session) if event["role"] == "tool"]
    return {sum(f"HERON-{n}." in text and len(text) > 8_000 for text in results) for n in numbers}


def relayed(server):
    metrics = server.fetch("GET", "/metrics", headers={"authorization": f"Bearer {server.token}"}).text
    return any(line.startswith("turnleaf_responses_total") and float(line.split()[-1]) for line in metrics.splitlines())


@pytest.mark.parametrize("door", DOORS, ids=lambda door: f"{door.kind}-{'gateway' if door.gateway else 'alone'}")
def test_a_session_rolls_over_recalls_takes_a_command_and_outlives_turnleaf(real, door):
    agent = real(door.kind, gateway=door.gateway)
    agent.run_flags.append(f"--budget={BUDGET}")
    agent.habits = replace(
        agent.habits, start=[*agent.habits.start, *door.flags], resume=[*agent.habits.resume, *door.flags]
    )
    server = agent.server

    # A rollover in mid-turn, and a recall of what it left out.
    note = agent.calling("ctx_notes", op="write", text="Job 7 is flaky.")
    moves = [note, *work(agent, *range(19)), agent.calling("ctx_history", op="search", query="exit0"), "All read."]
    assert "All read." in agent.ask(TASK, *moves)
    before, recalled = agent.steps[-2:]
    assert before.text.count(ANCHOR) == 1 and "Job 7 is flaky." in before.text and "HERON-0." not in before.text
    assert "HERON-0." in recalled.result
    assert all(RULE in step.text and TASK in step.text and step.tokens < 1.1 * BUDGET for step in agent.steps)
    assert all(step.text.count(RULE) == 1 for step in agent.steps)
    assert door.summarises or (len(agent.steps) == len(moves) and all("title" in each.text for each in agent.others))
    assert agent.cache_breaks < server.state(agent.session)["windowNo"] <= 4
    assert relayed(server) == door.gateway
    until(lambda: "All read." in agent.archived())
    assert times_archived(agent, *range(19)) == {1}

    # A typed command, which the model does not see.
    *flags, last = door.pin
    asked = len(agent.steps)
    printed = agent.ask(last, flags=flags)
    assert len(agent.steps) == asked and ("Pinned" in printed or door.summarises)  # `codex exec` prints no hook's text
    agent.ask("Carry-on", "Done.")
    assert "1. Use tabs." in agent.steps[-1].text and "Pinned as" not in agent.steps[-1].text
    assert ("pin Use" in agent.steps[-1].text) == (agent.name == "claude")  # which shows its model every command
    assert agent.steps[-1].extends(recalled)

    # The server dies in mid-turn, and the archive catches up once it is back.
    if door.outlives_the_server:
        (lost,) = agent.reading(19, tokens=10)  # the gateway cannot pass this reply on
        assert "Went on." in agent.ask("More-logs", lambda _: server.kill() or lost, *work(agent, 20), "Went on.")
        assert "HERON-20." in agent.steps[-1].result and ANCHOR in agent.steps[-1].text
    else:
        agent.ask("More-logs", *work(agent, 20), "Went on.")
        server.kill()
    server.start()
    agent.ask("Still-there", "Yes.")
    until(lambda: "Yes." in agent.archived())
    assert times_archived(agent, *range(19), 20) == {1} and agent.sessions() == [agent.session]
    assert [event["text"] for event in server.events(agent.session)].count("Went on.") == 1
    assert not server.faults()

    # The agent's own command resumes the session, with no Turnleaf at all.
    server.stop()
    arguments = [word.replace("{session}", agent.session) for word in agent.habits.resume]
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run([agent.name, *arguments, "Go-on"], env=agent.env, cwd=agent.folder, check=False, **quiet)
    assert done.returncode == 0 and not agent.model.invalid, done.stderr[-2000:]
    resumed = agent.steps[-1]
    assert "Go-on" in resumed.text and TASK in resumed.text
    replays_its_tools = agent.name in ("claude", "codex")  # from its log, until the next compaction
    assert replays_its_tools or not any(tool.endswith("ctx_history") for tool in resumed.tools)
    assert ("HERON-1." not in resumed.text) == door.resumes_small
