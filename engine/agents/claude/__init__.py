"""Claude Code."""

import re
from collections.abc import Sequence

from engine.agents import detect, labels
from engine.agents.agent import Agent, Caller, CompactsOn, Headers, Purpose
from engine.agents.claude.restoring import restored
from engine.agents.claude.wordings import WORDINGS
from engine.agents.labels import (
    COMMAND,
    COMMAND_NAMES,
    INJECTED,
    NOTICE,
    PLAIN,
    SLASH_COMMAND,
    STANDING,
    SUMMARY,
    PrefixRules,
    state,
)
from engine.agents.tasks import newest, newest_list, task
from engine.context.events import Block, Event, Kind, Label, Role, Task
from engine.context.identity import hashed
from engine.wire.codec import object_in
from engine.wire.request import Request

COMPACTIONS = (
    "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.",
    "Your task is to create a detailed summary of the conversation so far",
)
SIDE_QUESTIONS = (
    "<system-reminder>This is a side question from the user",
    "This is a side question from the user",
    "[SUGGESTION MODE",
    "The user stepped away and is coming back",
)
BILLING_LINE = "x-anthropic-billing-header"
CLASSES = {"compaction": Purpose.COMPACTION, "auxiliary": Purpose.SIDE}

TEXTS = PrefixRules(
    {
        "|".join(map(re.escape, COMPACTIONS)): INJECTED,
        r"This session is being continued from a previous conversation": SUMMARY,
        r"\[Request interrupted by user[^\]\n]*\]\s*$|Caveat: The messages below were generated": NOTICE,
        r"Continue from where you left off\.\s*$|Stop hook feedback:": NOTICE,
        r"\[Image: (?:source|original)|Tool loaded\.\s*$|## Context Usage\s+\*\*Model:": INJECTED,
    }
)
ELEMENTS = PrefixRules(
    {
        rf"<command-message>{COMMAND_NAMES}<": COMMAND,
        r"<command-": SLASH_COMMAND,
        r"<(?:local-command-|bash-std|task-notification|user-prompt-submit-hook)": NOTICE,
        r"<ide_": INJECTED,
    }
)
_SOURCES = re.compile(r"^Contents of \S+|^# [a-z]+[A-Z]\w*$", re.MULTILINE)


def _by_sources(text: str) -> Label:
    """Label a reminder of files and facts, which a later one replaces only if it names the very same ones."""
    sources = _SOURCES.findall(text)
    return state(" ".join(sources)[:200] + f"#{hashed(*sources):x}") if sources else STANDING


REMINDERS = PrefixRules(
    {
        r"Codebase and user instructions|As you answer the user's questions|Contents of ": _by_sources,
        r"Note from the turnleaf plugin.*\n\[smart-compact reminder": labels.REMINDER,
        r"Note from the turnleaf plugin": INJECTED,
        r"Plan mode still active": INJECTED,  # it only points back to the full instructions
        r"Plan mode is active|(?:## )?Exited [Pp]lan [Mm]ode": state("plan mode"),
        r"Note: |Called the \w+ tool|Result of calling|The (?:task|TodoWrite) tools? ha|Your todo list": INJECTED,
        r"The user (?:opened|selected)|<(?:new-diagnostics|task-notification|total_tokens)|Token usage": INJECTED,
        r"This is a (?:side question|reminder that your todo)|\[SYSTEM NOTIFICATION|(?:Pre|Post)ToolUse": INJECTED,
    }
)
_TAGS = re.compile(r"<(?=/?(?:summary|analysis)>)")
_CREATED = re.compile(r"Task #(\S+) created")


def identify(headers: Headers, request: Request) -> Caller | None:
    if not (session := headers.get("x-claude-code-session-id")):
        return None
    if not (agent := headers.get("x-claude-code-agent-id")):
        return Caller(session, "", _purpose(headers, request))
    above = headers.get("x-claude-code-parent-agent-id")
    return Caller(f"{session}:{agent}", f"{session}:{above}" if above else session, _purpose(headers, request))


def is_subscribed(headers: Headers) -> bool:
    """Whether a request is signed in to a Claude subscription. Other agents can do that too."""
    return any(beta.strip().startswith("oauth-") for beta in headers.get("anthropic-beta", "").split(","))


def _purpose(headers: Headers, request: Request) -> Purpose:
    """Tell what a request is for: by its header (sent with CLAUDE_CODE_GATEWAY_HINT_HEADERS=1), else by its words."""
    if stated := headers.get("x-claude-code-request-class"):
        purpose = CLASSES.get(stated, Purpose.MAIN)
    elif detect.closes_with(request, *COMPACTIONS):
        purpose = Purpose.COMPACTION
    else:
        purpose = Purpose.SIDE if detect.closes_with(request, *SIDE_QUESTIONS) else Purpose.MAIN
    is_alone = len(request.messages) == 1 and not detect.has_tools(request)
    if is_alone and purpose is not Purpose.COMPACTION and "title" in str(request.get("output_config")):
        return Purpose.TITLE
    return purpose


def label(block: Block) -> Label | None:
    reminder = labels.reminder_in(block.text)
    if block.role is Role.SYSTEM:
        return REMINDERS.label(reminder or block.text)
    if reminder is None:
        return TEXTS.label(block.text) or labels.element_label(ELEMENTS, block.text)
    if reminder.startswith("The user sent a new message"):
        return PLAIN
    return REMINDERS.label(reminder) or STANDING


def tasks(path: Sequence[Event]) -> list[Task]:
    return newest([_tracked(path), newest_list("TodoWrite", path)])


def _tracked(path: Sequence[Event]) -> list[Task]:
    """Replay TaskCreate and TaskUpdate, which change one item at a time. Only a result tells a new item's id."""
    calls: dict[str, Event] = {}
    items: dict[str, Task] = {}
    for event in path:
        block = event.block
        if block.name in ("TaskCreate", "TaskUpdate") and block.kind is Kind.CALL:
            calls[block.call_id] = event
        elif calls and (call := calls.pop(block.call_id, None)) and not block.failed:
            fields = object_in(call.block.text) or {}
            created = _CREATED.match(block.text)
            key = created[1] if created else str(fields.get("taskId"))
            old = items.get(key, Task("", "pending", 0))
            items[key] = task(fields.get("subject") or old.text, fields.get("status", old.status), call.seq)
            if fields.get("status") == "deleted" or not items[key].text:
                del items[key]
    return list(items.values())


def summary(anchor: str) -> str:
    """Wrap an anchor in the tags that Claude Code looks for. Any such tags inside it are spaced apart."""
    return f"<summary>\n{_TAGS.sub('< ', anchor)}\n</summary>"


def focus(order: str) -> str:
    """Read the words after `/compact` in the order to summarise."""
    words = order.partition("\nAdditional Instructions:\n")[2]
    return (words.rpartition("\nREMINDER: Do NOT")[0] or words).strip()


def compacts_at(window: int) -> int:
    """Say where Claude Code compacts. It reckons with 200k to 400k tokens, and keeps 33k of them free."""
    return min(max(window, 200_000), 400_000) - 33_000


AGENT = Agent(
    "claude",
    identify,
    label,
    tasks,
    detect.title_in,
    summary,
    wordings=WORDINGS,
    focus=focus,
    summarises_all=True,
    restored=restored,
    compacts_at=compacts_at,
    unread=(BILLING_LINE,),
    compacts_on=CompactsOn.OVERFLOW,
)
