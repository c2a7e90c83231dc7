"""DeepSeek Harness."""

from collections.abc import Sequence
from functools import partial

from engine.agents import detect, labels
from engine.agents.agent import Agent, Caller, CompactsOn, Headers, Purpose, standing_texts
from engine.agents.dsh import fields
from engine.agents.dsh.wordings import WORDINGS
from engine.agents.labels import INJECTED, PREFACE, STANDING, SUMMARY, PrefixRules, state
from engine.agents.tasks import newest_list
from engine.context.events import Block, Event, Label
from engine.wire.codec import Json
from engine.wire.request import Request

COMPACTION = "You are now acting as a compaction engine"
COMPACTS_AT = 678_000  # tokens, by default
TITLES = ("Generate the session title from this JSON", "Update the session title from this JSON")
RUNTIME_CONTEXT, WORKSPACE = state("runtime context"), state("AGENTS.md")

TEXTS = PrefixRules(
    {
        COMPACTION: INJECTED,
        r"Current runtime context[.:\n]": RUNTIME_CONTEXT,
        r"This is an automatically generated checkpoint(?s:.*)</compacted-summary>|<compacted-summary>": SUMMARY,
        r"This is an automatically generated checkpoint|</compacted-summary>\s*$": INJECTED,
        r"Its closing message:$|Agent [\da-f-]{36} sent a message: $": PREFACE,  # only sub-agents have such ids
        r"It left no closing message\.$|Structured result: [{\[]|Agent \S+ sent a message: $|<goal_(?:bl|co)": INJECTED,
        r"Your parent agent id is ": state("parent"),
        r"<skill_content\b": labels.by_line,
        r"\[model changed: |The approval policy changed from |The working directory (?:changed from )?\"": INJECTED,
        r"Time sampled while preparing |tmux location \(turn |You are repeating the exact same tool call": INJECTED,
        r"Repeated tool call detected:|The user switched this session ": INJECTED,
    }
)
REMINDERS = PrefixRules(
    {
        r"The following workspace instructions|This complete workspace instruction": WORKSPACE,
        r"A skill is a reusable set|The available skill catalog changed": state("skills"),
        # One of these may speak of several files, so a later one need not replace it.
        r"(?:Additional|Updated) instructions from: |Instructions removed: |Workspace instruction": STANDING,
    }
)


def identify(headers: Headers, request: Request) -> Caller | None:
    """Recognise dsh. Through its custom providers it sends no id, and only its wording tells what it wants."""
    session = headers.get("x-deepseek-harness-session-id", "")
    if not session and not headers.get("user-agent", "").startswith("deepseek-harness/"):
        return None
    purpose = Purpose.MAIN
    if headers.get("x-deepseek-harness-compact") == "1" or (not session and detect.closes_with(request, COMPACTION)):
        purpose = Purpose.COMPACTION
    elif not detect.has_tools(request) and detect.closes_with(request, *TITLES):
        purpose = Purpose.TITLE
    return Caller(session or headers.get("x-session-id", ""), fields.parent_session(request), purpose)


def label(block: Block) -> Label | None:
    if (reminder := labels.reminder_in(block.text)) is not None:
        return REMINDERS.label(reminder) or STANDING
    return TEXTS.label(block.text)


def restored(lineage: Sequence[Event], facts: Json) -> list[str]:
    """List the instructions that a window must repeat. After its compaction dsh sends these two again by itself."""
    resent = (RUNTIME_CONTEXT.topic, WORKSPACE.topic)
    return standing_texts([event for event in lineage if event.topic not in resent], facts)


AGENT = Agent(
    "dsh",
    identify,
    label,
    partial(newest_list, "todo_write"),
    wordings=WORDINGS,
    restored=restored,
    uncut=fields.uncut_results,
    withheld=fields.not_for,
    compacts_at=lambda _: COMPACTS_AT,
    compacts_on=CompactsOn.OVERFLOW,
)
