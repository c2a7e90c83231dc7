"""The tickets that the model fetched, from any tracker, and which of them it has closed since."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from engine.context.anchor.abridging import HEADING
from engine.context.anchor.actions import Action
from engine.context.anchor.arguments import name_words, readable
from engine.context.anchor.verbs import Verb
from engine.context.events import Event

_MAX_TICKETS = 30
_MAX_CHARS = 60_000
_NOUNS = {
    "issue",
    "issues",
    "ticket",
    "tickets",
    "bug",
    "story",
    "epic",
    "pr",
    "mr",
    "pull",
    "card",
    "jira",
    "workitem",
}
_SHOWING = {"show", "view", "get", "read", "info", "describe", "details", "fetch", "webfetch", "curl", "api"}
_CLOSING = {"close", "closed", "done", "resolve", "resolved", "complete", "completed", "finish", "merge"}
_ID = re.compile(r"(?<![\w.-])(?:[A-Za-z][A-Za-z0-9]{0,20}-[\w.-]{0,30}\w|\d{1,9})(?![\w-]|\.\w)")
_NUMBERED = re.compile(r'"\w*(?:id|Id|number|Number|key)": ?(\d{1,9})\b')
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")


class Ticket(Struct, frozen=True):
    id: str
    text: str
    action: Action  # that fetched it
    result: Event
    closed_at: int  # the call that closed it, or 0
    touched_at: int  # the newest call that named it

    @property
    def title(self) -> str:
        return next((line for line in self.text[:2000].split("\n") if len(line.strip()) > 10), self.id)


def read_tickets(actions: Sequence[Action], asked: str) -> list[Ticket]:
    """Find the newest version of each ticket in actions that come newest first. `asked` is what the user wrote."""
    tickets: dict[str, Ticket] = {}
    closed: dict[str, int] = {}
    touched: dict[str, int] = {}
    for action in actions:
        if action.failed or not action.result or action.is_check:
            continue
        if not (requests := [(words, ids) for words, ids in _requests(action) if ids]):
            continue
        output, fetched = readable(action.output), []
        for words, ids in requests:
            for id_ in ids:
                touched.setdefault(id_, action.call.seq)
                if not words.isdisjoint(_CLOSING):
                    closed.setdefault(id_, action.call.seq)
            if _fetches(words, ids, output, asked):
                fetched += ids
        for id_, text in _split(output[:_MAX_CHARS], fetched) if fetched else ():
            ticket = Ticket(id_, text, action, action.result, closed.get(id_, 0), touched.get(id_, action.call.seq))
            tickets.setdefault(id_, ticket)
    return list(tickets.values())[:_MAX_TICKETS]


def _requests(action: Action) -> Iterator[tuple[set[str], list[str]]]:
    """Yield the words and the ids of each command, or of the call itself where it is to another tool."""
    intent = action.intent
    if intent.verb in (Verb.READ, Verb.OTHER) and not intent.files:
        short = " ".join(text for _, text in intent.fields[:10] if len(text) < 200 and text.count(" ") < 2)
        ids = _NUMBERED.findall(action.call.block.text[:500]) + _ID.findall(short)
        yield {*name_words(action.call.block.name), *name_words(short)}, ids
    for command in intent.commands:
        if command.words[0] != "git" and not command.piped and not command.is_chore:
            plain = [word.strip("\"'") for word in command.words[:12] if " " not in word]
            yield set(name_words(" ".join(plain))), _ID.findall(" ".join(word for word in plain[1:] if word[:1] != "-"))


def _fetches(words: set[str], ids: list[str], output: str, asked: str) -> bool:
    """Whether a request gets a ticket: it says so, or it shows prose about an id, or about one that the user named."""
    shows = not words.isdisjoint(_SHOWING)
    if len(output) < 80 or (not shows and not words.isdisjoint(_CLOSING | {"list", "create", "search"})):
        return False
    if shows and not words.isdisjoint(_NOUNS):
        return True
    about = [id_ for id_ in ids if id_ in output[:200] or _heading_of(id_, output)]
    return bool(about) and (shows or any(id_ in asked for id_ in about if len(id_) > 3)) and _is_prose(output)


def _is_prose(output: str) -> bool:
    lines = [line for line in output[:4000].split("\n") if line.strip()]
    written = (line for line in lines if HEADING.match(line) or _ITEM.match(line) or _is_sentence(line))
    return sum(map(len, written)) > sum(map(len, lines)) * 0.4


def _is_sentence(line: str) -> bool:
    return sum(map(str.isalpha, line)) > max(30, len(line) * 0.65)


def _heading_of(id_: str, output: str) -> re.Match[str] | None:
    """Find the line that begins with an id, or with a few characters and then the id."""
    if id_.isdigit() and f"#{id_}" not in output:
        return None
    return re.search(rf"^(?:\S.{{0,14}})?(?<![\w.-]){re.escape(id_)}(?![\w-]|\.\w)", output[:_MAX_CHARS], re.M)


def _split(output: str, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Cut the output of several requests where a line begins with the next one's id."""
    starts = {}
    for id_ in ids if len(ids) > 1 else ():
        if line := _heading_of(id_, output):
            starts[line.start()] = id_
    if len(starts) < 2:
        yield ids[-1], output
        return
    for start, end in pairwise([*sorted(starts), len(output)]):
        yield starts[start], output[start:end].rstrip("=-\n ")
