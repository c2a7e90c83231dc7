"""Codex."""

import re
from collections.abc import Sequence

from engine.agents import detect, labels
from engine.agents.agent import Agent, Caller, CompactsOn, Headers, Purpose
from engine.agents.codex.release import release_session
from engine.agents.codex.wordings import WORDINGS
from engine.agents.labels import COMMAND, COMMAND_NAMES, INJECTED, NOTICE, REPORT, STANDING, SUMMARY, PrefixRules, state
from engine.agents.tasks import newest, newest_list, task
from engine.context.events import Block, Event, Kind, Label, Task
from engine.context.standing import in_force
from engine.wire import compaction_items
from engine.wire.codec import Json, dumps, object_in
from engine.wire.prompt import prompt_of
from engine.wire.request import Request

COMPACTION = "You are performing a CONTEXT CHECKPOINT COMPACTION"
COMPACTS_AT = 243_000  # near nine tenths of the 272k that it reckons with, whatever the model could take
STALLS_FROM = (0, 177)  # the oldest version that was seen to go on after a reply with `end_turn: false`
KINDS = {"turn": Purpose.MAIN, "compaction": Purpose.COMPACTION}

TEXTS = PrefixRules(
    {
        COMPACTION: INJECTED,
        r"Another language model started to solve this problem": SUMMARY,
        r"# AGENTS\.md instructions": labels.by_line,
    }
)
ELEMENTS = PrefixRules(
    {
        rf"<skill>\s*<name>{COMMAND_NAMES}<": COMMAND,
        r"<environment_context>\s*<cwd>": state("environment"),
        r"<environment_context>": STANDING,  # it lists only what changed
        r"<user_instructions>": state("user instructions"),
        r"<collaboration_mode>": state("mode"),
        r"<permissions instructions>": state("permissions"),
        r"<personality_spec>": state("personality"),
        r"<model_switch>": state("model"),
        r"<(?:goal_context|hook_prompt)\b": NOTICE,
        r"<(?:turn_aborted|user_shell_command|current_time_\w+|\w+_notice)>": INJECTED,
        r"<(?:recommended_plugins|codex_internal_context|agent_message_board_\w+)\b": INJECTED,
    }
)
_VERSION = re.compile(r"/(\d{1,4})\.(\d{1,4})\.")
_STEP = re.compile(r"""step"?:\s*(["'`])(.{1,500}?)\1,\s*"?status"?:\s*["'`](\w+)""")


def identify(headers: Headers, request: Request) -> Caller | None:
    if not (thread := headers.get("thread-id")):
        return None
    metadata = object_in(headers.get("x-codex-turn-metadata", "")) or {}
    purpose = KINDS.get(str(metadata.get("request_kind", "turn")), Purpose.SIDE)
    if request.asks_for_compaction:
        purpose = Purpose.COMPACTION
    if metadata.get("thread_source") == "thread_title":
        return Caller(purpose=Purpose.TITLE)  # its thread is a throwaway, and does not say whose title it is
    parent = headers.get("x-codex-parent-thread-id", "")
    return Caller(thread, parent, purpose, can_be_stalled=not parent and _goes_on_after_compacting(headers, request))


def _goes_on_after_compacting(headers: Headers, request: Request) -> bool:
    """Whether Codex asks for a summary in mid-turn. With `token_budget` it does not, and has its own `new_context`."""
    version = _VERSION.search(headers.get("user-agent", ""))
    is_recent = version is not None and (int(version[1]), int(version[2])) >= STALLS_FROM
    tools = prompt_of(request).tools_json
    return is_recent and tools.count(b'"new_context"') <= tools.count(b'"ctx_history"')


def label(block: Block) -> Label | None:
    return TEXTS.label(block.text) or labels.element_label(ELEMENTS, block.text)


def label_item(item: Block) -> Label | None:
    """Label the items by which Codex assigns a task to a sub-agent, and asks for a compaction."""
    if item.name == "agent_message":
        return STANDING if b"Message Type: NEW_TASK" in (item.media or dumps(item.text)) else REPORT
    return INJECTED if item.name == compaction_items.TRIGGER else None


def tasks(path: Sequence[Event]) -> list[Task]:
    return newest([newest_list("update_plan", path, items="plan", text="step"), _scripted_plan(path)])


def _scripted_plan(path: Sequence[Event]) -> list[Task]:
    """Read the plan of a model that calls its tools from a script, as the default one does."""
    for event in reversed(path):
        block = event.block
        if block.name == "exec" and block.kind is Kind.CALL and "tools.update_plan(" in block.text:
            return [task(text, status, event.seq) for _, text, status in _STEP.findall(block.text)]
    return []


def restored(lineage: Sequence[Event], facts: Json) -> list[str]:
    """List the skills that were loaded. After its compaction Codex sends all its other instructions again."""
    return [event.block.text for event in in_force(lineage) if event.block.text.startswith("<skill>")]


AGENT = Agent(
    "codex",
    identify,
    label,
    tasks,
    detect.title_in,
    wordings=WORDINGS,
    label_item=label_item,
    summarises_all=True,
    compacts_at=lambda _: COMPACTS_AT,
    compacts_on=CompactsOn.USAGE,
    release=release_session,
    restored=restored,
)
