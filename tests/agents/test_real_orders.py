"""What the real Claude Code adds to a conversation never takes the place of the user's orders."""

import json
import re
import subprocess

from tests.agents.real import RULE
from tests.rig import ANCHOR, call
from tests.rig.server import TURNLEAF

SPEC = "Export the logs.\n" + "\n".join(f"{n}. Column FIELD_{n} follows rule R{n}." for n in range(15))
STEER = "Use tabs, and tell ann@example.com."


def task_line(seen):
    return seen.text.partition(ANCHOR)[2].partition("\nTask:")[2].partition("\n")[0]


def test_a_request_outlasts_a_tool_search_and_a_local_command(real):
    agent = real("claude", window=40_000)
    agent.env["ENABLE_TOOL_SEARCH"] = "true"
    agent.ask("What is this?", "Some logs.")
    agent.ask("/context")
    agent.ask(SPEC, call("ToolSearch", query="select:WebFetch", max_results=1), *agent.reading(*range(14)), "Exported.")
    last = agent.steps[-1]
    assert "Export the logs." in task_line(last) and SPEC in last.text and RULE in last.text
    assert "gitStatus" in last.text and "Context Usage" not in last.text


def test_a_message_typed_in_mid_turn_stays_beside_the_request(real):
    agent = real("claude", window=40_000)
    command = [
        TURNLEAF,
        "run",
        "claude",
        *agent.habits.start,
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    waits = call("Bash", command="timeout 60 sh -c 'until [ -e typed ]; do sleep 0.1; done'; sleep 1")
    agent.script = [waits, *agent.reading(*range(14)), "Exported."]
    with subprocess.Popen(command, cwd=agent.folder, env=agent.env, **pipes) as claude:

        def type_in(text, until):
            print(
                json.dumps({"type": "user", "message": {"role": "user", "content": text}}),
                file=claude.stdin,
                flush=True,
            )
            return until and next(line for line in claude.stdout if json.loads(line)["type"] == until)

        type_in(SPEC, until="assistant")
        type_in(STEER, until=None)
        (agent.folder / "typed").touch()
        assert "Exported." in claude.communicate(timeout=120)[0]
    last = agent.steps[-1]
    assert STEER in agent.steps[1].text and not agent.model.invalid
    assert ANCHOR in last.text and SPEC in last.text and STEER in last.text and RULE in last.text


def test_plan_mode_holds_in_every_window(real):
    agent = real("claude", window=40_000)
    agent.reading(*range(14))
    reads = [call("Read", file_path=str(agent.folder / f"job{n}.log")) for n in range(14)]
    agent.ask(SPEC, *reads, "Here is the plan.", flags=["--permission-mode=plan"])
    assert ANCHOR in agent.steps[-1].text
    assert all(re.search("Plan mode (is active|was on)", step.text) for step in agent.steps)
    assert all(SPEC in step.text and RULE in step.text for step in agent.steps)


def test_compact_straight_after_a_rewind_leaves_the_abandoned_turn_out(real):
    agent = real("claude")
    agent.ask("Total the logs.", *agent.reading(0, 1, 2), "Totalled.")
    rows = map(json.loads, next(agent.home.glob(".claude/projects/*/*.jsonl")).read_text().splitlines())
    place = [row["uuid"] for row in rows if row["type"] == "assistant"][-1]
    agent.ask("Delete every log.", *agent.reading(3), "Deleted.")
    session, agent.session = agent.session, None  # or `--continue` would go on from the newest message
    agent.ask("/compact", flags=["--resume", session, "--resume-session-at", place])
    agent.ask("Carry on.", "Done.")
    last = agent.steps[-1].text
    assert ANCHOR in last and "Total the logs." in last and "Delete every log." not in last


def test_typed_commands_take_words(real):
    agent = real("claude")
    agent.ask("Read the logs.", *agent.reading(0, 1, 2), "All read.")
    assert "✅ Pinned" in agent.ask("/turnleaf pin Prices are in pence.")
    assert "✅" in agent.ask("/smart-compact mind the exit codes")
    agent.ask("Carry on.", "Done.")
    last = agent.steps[-1].text
    assert last.count("Prices are in pence.") == last.count("mind the exit codes") == 1
