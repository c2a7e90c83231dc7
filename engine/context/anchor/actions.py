"""What the agent's tool calls did, whatever the agent calls its tools."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from engine.context.anchor import shell
from engine.context.anchor.arguments import Fields, fields_of, first_of, name_words, paths_in, script_in
from engine.context.anchor.conversation import Conversation
from engine.context.anchor.failures import command_failed, tool_failed
from engine.context.anchor.shell import Command, Touch
from engine.context.anchor.verbs import Verb, is_briefing, verb_of
from engine.context.events import Event

_RECENT = 300  # calls that are all read. Of older ones, only edits and what a brief comes from would find room
_MAX_OLD = 80  # of each of those kinds
_OPENING_CALLS, _OPENINGS = 8, 12  # a turn begins by reading its ticket: so many calls, of so many turns
_SUBJECT_KEYS = ("pattern", "query", "url", "description")
_PATCHED = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): ([^\n\\\"`]{1,300})|\n\+\+\+ b/(\S{1,300})")
_SHOWING = (Verb.READ, Verb.SEARCH, Verb.RUN)  # a script without writes only looks
COMMIT_NAME = re.compile(r"\[[^\]\n]{1,80} [0-9a-f]{7,40}\]")  # as git reports one: its branch and its hash
ASSIGNMENT_KEYS = ("prompt", "task", "message", "instructions", "goal")

Goal = tuple[str, ...]  # what two attempts at the same thing have in common


class Intent(Struct, frozen=True, gc=False):
    """What a call asks for."""

    verb: Verb
    subject: str  # what it is about, in the caller's words
    fields: Fields
    files: list[tuple[str, Touch]]
    commands: list[Command]  # those of a shell script that do more than look
    goals: tuple[Goal, ...]


class Action(Struct, frozen=True, gc=False):
    call: Event
    result: Event | None
    intent: Intent
    failed: bool

    @property
    def output(self) -> str:
        return self.result.block.text if self.result else ""

    @property
    def worked(self) -> bool:
        return self.result is not None and not self.failed

    @property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds."""
        return any(command.is_check for command in self.intent.commands)

    @property
    def made_a_commit(self) -> bool:
        """Whether it committed, even if a later command of its script then failed."""
        commits = any(command.commits for command in self.intent.commands)
        return commits and (self.worked or bool(COMMIT_NAME.search(self.output[:4000])))


def read_actions(conversation: Conversation, cut: int) -> list[Action]:
    """Read the agent's calls with their results, newest first: those just before the cut, and the tail's last."""
    every = conversation.calls
    end = bisect(every, cut, key=lambda call: call.seq)
    start = max(end - _RECENT, 0)
    chosen = (*_old_calls(conversation, every[:start]), *every[start:end], *every[end:][-_RECENT:])
    calls = {call.seq: call for call in chosen}
    actions = []
    for seq in sorted(calls, reverse=True):
        call, result = calls[seq], conversation.results.get(seq)
        intent = _intent(call.block.name, call.block.text)
        actions.append(Action(call, result, intent, result is not None and _failed(intent, result)))
    return actions


def _old_calls(conversation: Conversation, old: Sequence[Event]) -> Iterator[Event]:
    edits = [call for call in old if verb_of(call.block.name) is Verb.CHANGE]
    yield from edits[-_MAX_OLD:]
    yield from islice((call for call in reversed(edits) if ".md" in call.block.text[:300]), _MAX_OLD)
    yield from islice((call for call in reversed(old) if is_briefing(call.block.name)), _MAX_OLD)
    for said in (*conversation.requests[:1], *conversation.requests[-_OPENINGS:]):
        start = bisect(old, said.event.seq, key=lambda call: call.seq)
        yield from old[start : start + _OPENING_CALLS]


def _failed(intent: Intent, result: Event) -> bool:
    if intent.commands:
        return result.block.failed or command_failed(result.block.text)
    marked = result.block.failed and intent.verb is not Verb.RUN  # grep and diff exit with 1 to give an answer
    return marked or tool_failed(result.block.text, shows_content=intent.verb in (*_SHOWING, Verb.DELEGATE))


def _intent(tool: str, arguments: str) -> Intent:
    verb, fields = verb_of(tool), fields_of(arguments)
    paths = paths_in(fields)
    patched = [] if paths or verb is Verb.DELEGATE else _patched("\n".join(text for _, text in fields))
    if verb is Verb.OTHER and (script := script_in(fields)):
        return _running(script, fields, patched)
    if patched:
        return Intent(Verb.CHANGE, patched[0][0], fields, patched, [], tuple(("change", path) for path, _ in patched))
    if verb is Verb.CHANGE and ("command", "view") in fields:  # one editor tool may both read and write
        verb = Verb.READ
    if verb is Verb.CHANGE and not paths:
        verb = Verb.PLAN if name_words(tool) <= {"task", "create", "update"} else Verb.OTHER
    if verb is Verb.DELEGATE and not first_of(fields, *ASSIGNMENT_KEYS):
        verb = Verb.OTHER
    removes = verb is Verb.CHANGE and not name_words(tool).isdisjoint(("delete", "remove"))
    touch = Touch.REMOVED if removes else Touch.CHANGED if verb is Verb.CHANGE else Touch.READ
    named = "" if verb is Verb.CHANGE else first_of(fields, *_SUBJECT_KEYS)
    subject = named or next(iter(paths or [text for _, text in fields]), "")
    files = [] if verb is Verb.SEARCH else [(path, touch) for path in paths]
    return Intent(verb, subject, fields, files, [], (("change" if verb is Verb.CHANGE else tool, subject),))


def _running(script: str, fields: Fields, patched: list[tuple[str, Touch]]) -> Intent:
    commands = shell.parse(script)
    files = patched + [file for command in commands for file in shell.touched(command)]
    writes = [command for command in commands if not command.only_looks]
    main = [command for command in writes if not command.piped and command.words[:2] != ("git", "add")] or writes
    shown = ("git commit" if command.commits else command.typed for command in main)
    looks = "".join(f"{' | ' if command.piped else '; '}{command.typed}" for command in commands).lstrip("; ")
    goals = tuple(command.gist for command in main) or ((script,),)
    return Intent(Verb.RUN, " && ".join(shown) or looks or script, fields, files, writes, goals)


def _patched(text: str) -> list[tuple[str, Touch]]:
    if "*** " not in text and "+++ b/" not in text:
        return []
    return [
        ((path or diffed).strip(), Touch.REMOVED if change == "Delete File" else Touch.CHANGED)
        for change, path, diffed in _PATCHED.findall(text)
    ]
