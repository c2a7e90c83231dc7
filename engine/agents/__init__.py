"""The agents: how each names its session, marks its own text, is started, and keeps its log."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from msgspec import structs

from engine.agents import claude, cline, codex, detect, dsh, labels, opencode, others, pi
from engine.agents.agent import Agent, Caller, Headers, Purpose
from engine.agents.tasks import newest
from engine.context.amounts import parse_budget
from engine.context.events import ANCHOR_HEADER, BARE_REPORT, Block, Event, Kind, Label, Role, Tag, Task
from engine.context.standing import loaded_topic
from engine.context.wordings import Meaning, Wordings
from engine.wire.request import Request

AGENTS = (dsh.AGENT, claude.AGENT, codex.AGENT, opencode.AGENT, pi.AGENT)
BUDGET_HEADER = "x-turnleaf-budget"
PROJECT_HEADER = "x-turnleaf-project"
_OUR_TEXT = re.compile(r"\s*(?:<system-reminder>\s*)?\[smart-compact (reminder|notice)\]")
_UNREAD = tuple(start for agent in AGENTS for start in agent.unread)


def _any_caller(headers: Headers, request: Request) -> Caller:
    session = headers.get("x-session-id") or headers.get("x-session-affinity", "")
    compacts = request.asks_for_compaction or detect.closes_with(request, dsh.COMPACTION, codex.COMPACTION)
    return Caller(session, headers.get("x-parent-session-id", ""), Purpose.COMPACTION if compacts else Purpose.MAIN)


def _any_label(block: Block) -> Label | None:
    """Label an unknown agent's text as any known one would, except opencode, whose wordings a person could type."""
    labels = (agent.label(block) for agent in (dsh.AGENT, claude.AGENT, codex.AGENT, pi.AGENT))
    return next(filter(None, labels), None) or others.label(block)


def _any_tasks(path: Sequence[Event]) -> list[Task]:
    return newest(agent.tasks(path) for agent in AGENTS)


_ANY_WORDINGS = Wordings(
    *(row for wordings in (*(agent.wordings for agent in AGENTS), cline.WORDINGS) for row in wordings.rows),
    text_round=cline.WORDINGS.text_round,
)
GENERIC = Agent(
    "", _any_caller, _any_label, _any_tasks, detect.title_in, wordings=_ANY_WORDINGS, label_item=codex.label_item
)


def without_private_parts(request: Request, host: str | None) -> Request:
    """Note what in a request is not for this host, or not for the model. A proxy may hide whose request it is."""
    withheld = [name for agent in AGENTS for name in agent.withheld(host, request)]
    return replace(request, withheld=withheld, unread=_UNREAD)


def identify(headers: Headers, request: Request) -> tuple[Agent, Caller]:
    """Tell which agent sent a request, for which session, and what for."""
    agent, caller = next((each, caller) for each in (*AGENTS, GENERIC) if (caller := each.identify(headers, request)))
    folder = headers.get(PROJECT_HEADER, "").encode("latin-1", errors="replace")  # it may be raw UTF-8
    budget = parse_budget(headers[BUDGET_HEADER]) if headers.get(BUDGET_HEADER) else None
    return agent, structs.replace(
        caller, folder=unquote(folder), budget=budget, subscribed=claude.is_subscribed(headers)
    )


def agent_named(name: str) -> Agent:
    return next((agent for agent in AGENTS if agent.name == name), GENERIC)


def label_of(agent: Agent, block: Block, before: Event | None = None) -> Label:
    """Tell who wrote a block. An anchor in an agent's history is one that it was given for a summary.

    With other words after it, a person pasted it, and it is part of their request.
    """
    if block.kind is Kind.RESULT:
        return _as_loaded(agent, block) or labels.PLAIN
    if block.kind is not Kind.TEXT:
        return (agent.label_item(block) or labels.STANDING) if block.role is Role.SYSTEM else labels.PLAIN
    if block.text.startswith(ANCHOR_HEADER) and (block.role is Role.ASSISTANT or _ends_as_an_anchor(block.text)):
        return labels.SUMMARY
    if block.role is Role.ASSISTANT:
        return labels.PLAIN
    if not block.text or block.text.isspace():
        return labels.INJECTED
    if ours := _OUR_TEXT.match(block.text):  # a plugin gave it to the agent
        return labels.REMINDER if ours[1] == "reminder" else labels.INJECTED
    if before and before.topic == labels.PREFACE.topic:
        return Label(Tag.INJECTED, BARE_REPORT)
    if agent.wordings.find(Meaning.REPORT, block):
        return labels.REPORT
    label = agent.label(block)
    if label in (None, labels.INJECTED):
        label = _as_loaded(agent, block) or label
    return label or (labels.STANDING if block.role is Role.SYSTEM else labels.PLAIN)


def _as_loaded(agent: Agent, block: Block) -> Label | None:
    """Label a block that brings a skill or a file of rules. A result, and a text with the user's words, stay plain."""
    if not (found := agent.wordings.find(Meaning.INSTRUCTIONS, block)):
        return None
    is_plain = block.kind is Kind.RESULT or agent.wordings.find(Meaning.USERS_WORDS, block)
    return Label(Tag.PLAIN if is_plain else Tag.INJECTED, loaded_topic(found["name"], found.start()))


def _ends_as_an_anchor(text: str) -> bool:
    return text.rstrip().rpartition("\n")[2].startswith("Recall:")
