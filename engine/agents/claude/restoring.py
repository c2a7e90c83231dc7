"""What Claude Code's own compaction restores or announces, and a plugin's window therefore has to.

It sends CLAUDE.md, the git status and its lists of skills and tools again by itself. The anchor has the approved
plan, the task list and the background jobs.
"""

from collections.abc import Iterator, Sequence

from engine.agents import labels
from engine.context import standing
from engine.context.events import Event, Kind
from engine.wire.codec import Json
from engine.wire.parts import result_content, text_in

MARK = "[smart-compact]"


def restored(lineage: Sequence[Event], facts: Json) -> list[str]:
    """List the texts that a new window must repeat, from the session so far and the plugin's facts."""
    instructions = (event.block.text for event in standing.in_force(lineage) if _is_sent_once(event))
    return [*_plan_mode(facts), *_sub_agents(facts), *_loaded_tools(lineage), *instructions, *_plan(lineage, facts)]


def _is_sent_once(event: Event) -> bool:
    """Whether an instruction is a skill, or the rules of a subfolder."""
    text = event.block.text
    return standing.is_loaded(event) or (labels.reminder_in(text) or text).startswith("Contents of ")


def _plan_mode(facts: Json) -> Iterator[str]:
    """In mid-turn, Claude Code's own reminder comes only after the window's first reply."""
    if facts.get("planMode"):
        but = f" but the plan file, {path}" if (path := text_in(facts, "planFile")) else ""
        yield f"{MARK} Plan mode was on when this window opened. While it is, read and plan, and change nothing{but}."


def _plan(lineage: Sequence[Event], facts: Json) -> Iterator[str]:
    if not (plan := text_in(facts, "plan")):
        return
    path = text_in(facts, "planFile")
    if facts.get("planMode") or not any(event.block.name == "ExitPlanMode" for event in lineage):
        yield f"{MARK} The plan file {path} reads:\n{plan}"
    else:
        yield f"{MARK} The plan file is {path}."


def _sub_agents(facts: Json) -> Iterator[str]:
    agents = [each for each in facts.get("agents") or [] if isinstance(each, dict)]
    if names := ", ".join(f'"{text_in(each, "description")}" ({text_in(each, "id")})' for each in agents):
        yield f"{MARK} Sub-agents that were still running when this window opened, and report when they end: {names}."


def _loaded_tools(lineage: Sequence[Event]) -> Iterator[str]:
    """Name the tools that ToolSearch loaded, whose schemas went with its results."""
    results = (e.block for e in lineage if e.block.name == "ToolSearch" and e.block.kind is Kind.RESULT)
    parts = (part for block in results if block.media for part in result_content(block) if isinstance(part, dict))
    if names := ", ".join(sorted({text_in(part, "tool_name") for part in parts} - {""})):
        yield f"{MARK} You loaded these tools earlier: {names}. ToolSearch loads again any that you now lack."
