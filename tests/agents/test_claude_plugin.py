"""The plugin inside the real Claude Code, with no gateway unless a test says so. Most tests drive its terminal."""

import json
import os
import re
import signal
import subprocess
import threading

import pytest
from PIL import Image

from tests.agents.real import RULE
from tests.agents.terminal import Terminal
from tests.rig import ANCHOR, call, fail, stall, think, until
from tests.team.members import Member

PRICES = '[prices]\n"*" = { input = 5, output = 25 }'
TOOLS = ["Agent", "Bash", "Skill", "Write"]
LIT, GREY = r"\[ New window \]\s*(?:\[-\])?\s*\n", r"\[ New window \] \w"
SUMMARY_ORDER = "CRITICAL: Respond with TEXT ONLY"
BAD_IMAGE = fail(400, "messages.1.content.0.image.source.base64: Could not process image")


@pytest.fixture
def claude(real):
    """`claude()` sets one up. Its sub-agents get `helper_script`, and their requests are `helper_steps`."""

    def set_up(budget=None, gateway=False, config="", **options):
        agent = real("claude", config=f"{PRICES}\n{config}", gateway=gateway, **options)
        agent.run_flags += [f"--budget={budget}"] if budget else []
        settings = {"permissions": {"allow": TOOLS}}
        agent.write(agent.home / ".claude/settings.json", json.dumps(settings))
        agent.helper_script, agent.helper_steps, agent.summaries, usual = [], [], [], agent.model.otherwise

        def move(seen):
            if SUMMARY_ORDER in seen.text:
                agent.summaries.append(seen)
                return "<summary>The model's own summary.</summary>"
            if "x-claude-code-agent-id" not in seen.headers:
                return usual(seen)
            agent.helper_steps.append(seen)
            return agent.helper_script.pop(0)

        agent.model.otherwise = move
        return agent

    return set_up


def main_session(agent):
    return min(until(agent.sessions), key=len)


def archived(agent, session=None):
    """What the archive holds, but for the windows' openings, which quote some of it."""
    events = agent.server.events(session or main_session(agent))
    return "\n".join(event["text"] for event in events if not event["text"].startswith(ANCHOR))


def read_logs(terminal, *numbers):
    terminal.shows("Turnleaf · ready")
    terminal.type("Read the logs.", *terminal.agent.reading(*numbers, tokens=4000), "All read.")
    terminal.shows("All read.")


@pytest.mark.parametrize("gateway", [False, True])
def test_the_button_is_grey_until_there_is_enough_and_then_rolls_over(claude, gateway):
    agent = claude(gateway=gateway)
    with Terminal(agent) as terminal:
        terminal.shows(GREY)
        read_logs(terminal, 0, 1, 2)
        terminal.shows(r"Turnleaf · \d+% of 200k · window #1 · \$0\.\d\d +" + LIT)
        terminal.click("New window")
        terminal.shows(r"✅ Window #2 opened · archived #1 .*ctrl\+o")
        terminal.shows(r"window #2.*" + GREY)
        assert "Recall:" not in terminal.screen

        recall = agent.calling("ctx_history", op="search", query="exit0", tool="Bash")
        terminal.type("How did job 0 end?", recall, "Recalled.")
        terminal.shows("Recalled.")
        assert ANCHOR in agent.steps[-2].text and "HERON-0." not in agent.steps[-2].text
        assert "HERON-0." in agent.steps[-1].result
        until(lambda: "Recalled." in archived(agent))
    assert archived(agent).count("exit1 was HERON-1.") == 1 and len(agent.sessions()) == 1
    assert not agent.summaries and not agent.model.invalid and not agent.server.faults()


def test_a_click_on_the_dashboard_rolls_over_in_mid_turn_and_keeps_what_was_typed_meanwhile(claude):
    agent, clicked = claude(), threading.Event()
    Image.new("RGB", (40, 40)).save(agent.folder / "chart.png")
    look = [stall(clicked), think("Hm."), "A look at the chart.", call("Read", file_path=f"{agent.folder}/chart.png")]
    with Terminal(agent) as terminal:
        terminal.shows("Turnleaf · ready")
        terminal.type("Read the logs.", *agent.reading(0, 1, 2, tokens=4000), look, "All read.")
        until(lambda: len(agent.steps) == 4 and "HERON-2." in archived(agent))
        terminal.type("Mind the units.", *agent.script)
        assert agent.server.api("POST", f"/sessions/{main_session(agent)}/rollover")["ok"]
        clicked.set()
        terminal.shows("All read.")
        terminal.shows("✅ Window #2 opened")
        until(lambda: "All read." in archived(agent))
    window = agent.steps[-1]
    assert len(agent.steps) == 5 and ANCHOR in window.text and "HERON-0." not in window.text
    assert "Mind the units." in window.text and "A look at the chart." in window.text and "[image]" in window.result
    assert [archived(agent).count(text) for text in ("Mind the units.", "A look at the chart.")] == [1, 1]
    assert agent.server.api("GET", "/engine")["lastRolloverTrigger"] == "manual"
    assert not agent.summaries and not agent.model.invalid


def test_a_sub_agent_rolls_over_by_itself_and_keeps_its_task(claude):
    agent = claude(budget="30k")
    recall = call("mcp__turnleaf__ctx_history", op="search", query="exit0")
    agent.helper_script = [*agent.reading(*range(9), tokens=4000), recall, "Nine jobs."]
    with Terminal(agent) as terminal:
        terminal.shows("Turnleaf · ready")
        terminal.type(
            "Have them counted.", call("Agent", prompt="Count the jobs.", description="Count"), "Asked.", "Told."
        )
        terminal.shows("Told.")
        (helper,) = (session for session in agent.sessions() if ":" in session)
        until(lambda: "Nine jobs." in archived(agent, helper))
    assert ANCHOR in agent.helper_steps[-1].text and "HERON-0." in agent.helper_steps[-1].result
    assert all("Count the jobs." in step.text and step.tokens < 33_000 for step in agent.helper_steps)
    assert not any(ANCHOR in step.text for step in agent.steps)
    assert all(archived(agent, helper).count(f"exit{n} was HERON-{n}.") == 1 for n in range(1, 9))
    assert not agent.summaries and not agent.model.invalid


def test_a_sub_agent_without_the_tools_is_told_of_none(claude):
    agent = claude(budget="24k")
    agent.write(
        agent.folder / ".claude/agents/narrow.md", "---\nname: narrow\ndescription: Reads\ntools: Bash\n---\nRead."
    )
    agent.helper_script = [*agent.reading(*range(8), tokens=4000), "Eight jobs."]
    helper = call(
        "Agent", prompt="Count the jobs.", description="Count", subagent_type="narrow", run_in_background=False
    )
    agent.ask("Have them counted.", helper, "Told.")
    assert ANCHOR in agent.helper_steps[-1].text and not any("ctx_" in step.text for step in agent.helper_steps)


@pytest.mark.parametrize("by", ["its own compaction", "the plugin", "the plugin and the gateway"])
def test_plan_mode_and_all_else_that_claude_codes_own_compaction_restores(claude, by):
    agent, finished = claude(gateway="gateway" in by), threading.Event()
    agent.env |= {"ENABLE_TOOL_SEARCH": "true", "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}
    agent.env |= {"TURNLEAF_OFF": "1"} if by == "its own compaction" else {}
    agent.write(
        agent.folder / ".claude/skills/migrate/SKILL.md", "---\ndescription: Migrating\n---\nTake the lock first."
    )
    agent.write(agent.folder / "db/CLAUDE.md", "Tables are singular.")
    agent.write(agent.folder / "db/schema.sql", "create table job;")
    agent.helper_script = [[stall(finished), "Counted."]]
    work = [
        call("Skill", skill="migrate"),
        call("Read", file_path=f"{agent.folder}/db/schema.sql"),
        call("ToolSearch", query="select:EnterPlanMode,TaskCreate"),
        call("TaskCreate", subject="Rename the column", description="In job"),
        call("Bash", command="sleep 60", description="Watch", run_in_background=True),
        call("Agent", prompt="Count the jobs.", description="Count"),
        *agent.reading(0, 1, 2, tokens=4000),
        call("EnterPlanMode"),
        lambda seen: call("Write", file_path=re.search(r"/\S+/plans/\S+\.md", seen.text)[0], content="First, back up."),
    ]
    overflow = fail(400, "prompt is too long: 250000 tokens > 200000 maximum")
    with Terminal(agent) as terminal:
        terminal.shows("❯")
        terminal.type("Plan the migration.", *work, overflow, "Planned.")
        terminal.shows("Planned.")
        finished.set()
    before, window = agent.steps[len(work) : len(work) + 2]
    shell, helper = re.search(r"with ID: (\w+)", before.text)[1], re.search(r"agentId: (\w+)", before.text)[1]
    wanted = [RULE, "Take the lock first.", "Tables are singular.", "First, back up.", shell, helper, "db/schema.sql"]
    wanted += [] if agent.summaries else ["Rename the column", "Plan the migration."]
    assert [text for text in wanted if text not in window.text] == [] and "HERON-0." not in window.text
    assert re.search("Plan mode (is active|was on)", window.text)
    assert "TaskCreate" in window.tools or re.search(r"(?s)loaded.{0,40}earlier.{0,500}TaskCreate", window.text)
    assert bool(agent.summaries) == (by == "its own compaction")


def test_without_its_server_the_agent_works_on_and_the_archive_catches_up(claude):
    agent = claude()
    agent.env |= {"TURNLEAF_SERVER": agent.server.url, "TURNLEAF_KEY": Member(agent.server).token}  # so none is started
    agent.env["NO_PROXY"] = "127.0.0.1"
    member = agent.env["TURNLEAF_KEY"]
    with Terminal(agent) as terminal:
        read_logs(terminal, 0, 1)
        agent.server.kill()
        terminal.shows("Paused, since its server does not answer")
        terminal.type("Read on.", *agent.reading(2), agent.calling("ctx_history", op="list"), "Read without.")
        terminal.shows("Read without.")
        assert agent.steps[-1].result.startswith("Error: Turnleaf is paused") and agent.cache_breaks == 0
        terminal.type("/compact ")
        terminal.shows("Compacted")
        assert len(agent.summaries) == 1 and terminal.screen.count("Paused, since") == 1

        agent.server.token = member
        agent.server.start()
        terminal.shows(r"Turnleaf · \d+% of 200k · window #2")
        terminal.type("How did job 2 end?", agent.calling("ctx_history", op="search", query="exit2"), "Recalled.")
        terminal.shows("Recalled.")
    assert "HERON-2." in agent.steps[-1].result and archived(agent).count("exit0 was HERON-0.") == 1


def test_a_server_that_hangs_holds_up_no_turn(claude):
    agent = claude()
    with Terminal(agent) as terminal:
        terminal.shows("Turnleaf · ready")
        os.kill(agent.server.process.pid, signal.SIGSTOP)
        try:
            read_logs(terminal, 0, 1, 2)
        finally:
            os.kill(agent.server.process.pid, signal.SIGCONT)
        until(lambda: "All read." in archived(agent))


def test_typed_commands_are_answered_and_the_model_sees_only_their_effect(claude):
    agent = claude()
    with Terminal(agent) as terminal:
        read_logs(terminal, 0, 1, 2)
        terminal.type("/turnleaf pin Indent with tabs.")
        terminal.shows("✅ Pinned")
        terminal.type("::turnleaf")
        terminal.shows(r"Window #1 is \d+% full")
        terminal.type("Go on.", "Going.")
        terminal.shows("Going.")
        assert "Indent with tabs." in agent.steps[-1].text

        terminal.type("/smart-compact Job 1 matters most.")
        terminal.shows("✅ Window #2 opened")
        terminal.type("/turnleaf undo")
        terminal.shows("❌")
        terminal.type("Read more.", *agent.reading(3, 4, 5, tokens=4000), "More read.")
        terminal.shows("More read.")
        assert "Indent with tabs." in agent.steps[-1].text and "Job 1 matters most." in agent.steps[-1].text
        terminal.type("/compact Job 4 is next.")
        terminal.shows("✅ Window #3 opened")
        terminal.type("And now?", "Job four.")
        terminal.shows("Job four.")
        assert "Job 4 is next." in agent.steps[-1].text and "HERON-3." not in agent.steps[-1].text

        terminal.type("/clear ")
        terminal.shows("Turnleaf · ready")
        terminal.type("Anew.", "From the start.")
        until(lambda: len(agent.sessions()) == 2)
    assert not agent.summaries and not any(re.search("✅|❌|% full|/turnleaf pin", step.text) for step in agent.steps)


def test_a_window_leaves_out_an_image_that_the_provider_keeps_refusing(claude):
    agent = claude()
    Image.new("RGB", (40, 40)).save(agent.folder / "chart.png")
    look = call("Read", file_path=f"{agent.folder}/chart.png")
    refusal = fail(400, "This model does not support image input.")
    picky = [lambda seen: refusal if "[image]" in seen.text else "No image now."] * 20
    with Terminal(agent) as terminal:
        terminal.shows("Turnleaf · ready")
        terminal.type("Look at the chart.", look, *picky)
        terminal.shows("API Error")
        terminal.type("Try again.", *picky)
        terminal.shows("Window #2 opened|No image now.")
        terminal.type("And once more.", *picky)
        terminal.shows(r"(?s)And once more\..*No image now\.")
    assert "Look at the chart." in agent.steps[-1].text and "API Error" not in agent.steps[-1].text
    assert not agent.summaries


def test_windows_in_quick_succession_do_not_end_the_turn_and_the_session_resumes_small_without_turnleaf(claude):
    agent = claude(config="[rollover]\nretain_ratio = 0")
    rounds = [[*agent.reading(n, tokens=6000), agent.calling("new_context")] for n in range(7)]
    assert "All read." in agent.ask("Read the logs.", *(move for moves in rounds for move in moves), "All read.")
    assert agent.server.state(agent.session)["windowNo"] > 3 and "All read." in archived(agent)
    assert not agent.summaries and not agent.model.invalid

    before = agent.server.api("GET", f"/sessions/{agent.session}"), agent.server.events(agent.session)
    agent.server.run("import", agent.home / ".claude/projects")
    assert agent.server.events(agent.session) == before[1]
    assert agent.server.api("GET", f"/sessions/{agent.session}")["costUsd"] == before[0]["costUsd"]

    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 120}
    subprocess.run(
        ["claude", *agent.habits.resume, "Anything else?"], env=agent.env, cwd=agent.folder, check=True, **quiet
    )
    assert ANCHOR in agent.steps[-1].text and "HERON-0." not in agent.steps[-1].text
