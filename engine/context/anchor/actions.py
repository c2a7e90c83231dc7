"""The agent's tool calls with their results, whatever the agent calls its tools."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from engine.context.anchor import arguments, shell
from engine.context.anchor.arguments import Verb, first_of, is_briefing, name_words, verb_of
from engine.context.anchor.conversation import Conversation
from engine.context.anchor.shell import Command, Touch
from engine.context.events import Event
from engine.context.wordings import Meaning, Wordings

ASSIGNMENT_KEYS = ("prompt", "task", "message", "instructions", "goal")

_RECENT = 300  # calls that are all read. Of older ones, only edits and what a brief comes from would find room
_MAX_OLD = 80  # of each of those kinds
_OPENING_CALLS, _OPENINGS = 8, 12  # a turn begins by reading its brief: so many calls, of so many turns
_SUBJECT_KEYS = ("pattern", "query", "url", "description", "title")
_PATCHED = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): ([^\n\\\"`]{1,300})|\n\+\+\+ b/(\S{1,300})")
_COMPLAINT = re.compile(
    r"(?i)\W{0,3}(?:tool_use_error|error\b(?!\W{1,4}(?:null|false))|\w*(?:error|exception):|(?-i:E[A-Z]{4,}):|invalid\b"
    r"|错误|无法|could not|cannot|unable to|"
    r"found \d+ |[\w ]{0,40}(?:failed|not found|not exist|denied|rejected)\b(?!\"))"
)


class Action:
    """A call and its result. The verb, the files and the commands are guesses, and only choose what is shown."""

    def __init__(self, call: Event, result: Event | None, wordings: Wordings) -> None:
        self.call, self.result, self.seq, self.tool = call, result, call.seq, call.block.name
        self._wordings = wordings
        self.verb, self.fields = verb_of(self.tool), arguments.fields_of(call.block.text)
        self.script = ""  # what it runs in a shell
        self.typed = ""  # that script as the model typed it, with any code around it
        self.folder = first_of(self.fields, "workdir", "cwd")
        self.commands: list[Command] = []  # those of its script that do more than look
        self.files: list[tuple[str, Touch]] = []
        self._classify()

    def _classify(self) -> None:
        fields, words, paths = self.fields, name_words(self.tool), arguments.paths_in(self.fields)
        if not paths and self.verb is not Verb.DELEGATE:
            self.files = _patched("\n".join(text for _, text in fields))
        if self.verb is Verb.OTHER:
            self.typed = arguments.command_in(fields)
            self.script = self.typed or arguments.commands_in_code(fields)
        if self.script:
            self.verb, self.typed = Verb.RUN, self.typed or fields[0][1]
            commands = shell.parse(self.script, self.folder)
            self.files += [file for command in commands for file in command.files()]
            self.commands = [command for command in commands if not command.only_looks]
        elif self.files:
            self.verb = Verb.CHANGE
        elif self.verb is Verb.CHANGE and not paths:
            self.verb = Verb.PLAN if words <= {"task", "create", "update"} else Verb.OTHER
        elif self.verb is Verb.CHANGE and ("command", "view") not in fields:  # an editor tool may also read
            touch = Touch.CHANGED if words.isdisjoint(("delete", "remove")) else Touch.REMOVED
            self.files = [(path, touch) for path in paths]
        elif self.verb is Verb.DELEGATE and not first_of(fields, *ASSIGNMENT_KEYS):
            self.verb = Verb.OTHER
        elif self.verb in (Verb.CHANGE, Verb.READ):
            self.verb, self.files = Verb.READ, [(path, Touch.READ) for path in paths]

    @cached_property
    def subject(self) -> str:
        """What it is about, in the caller's words."""
        if self.verb is Verb.PLAN:  # the anchor has plans and task lists elsewhere
            return ""
        named = self.typed or (self.files[0][0] if self.files else first_of(self.fields, *_SUBJECT_KEYS))
        return named or next((text for _, text in self.fields if text), "")

    @cached_property
    def goal(self) -> tuple[str, ...]:
        """What two attempts at the same thing have in common."""
        main = [command for command in self.commands if not command.only_handles_files] or self.commands
        return tuple(word for command in main for word in command.goal) or (self.tool, self.subject)

    @property
    def program(self) -> str:
        """The program that it runs, with its subcommand if that is a plain word."""
        name, *rest = self.goal
        return f"{name} {rest[0]}" if rest and rest[0].isalpha() else name.rpartition("/")[2]

    @cached_property
    def output(self) -> str:
        return arguments.readable(self._wordings.output(self.result.block)).strip("\n") if self.result else ""

    def says(self, meaning: Meaning) -> re.Match[str] | None:
        """Find one of the agent's wordings in the result."""
        return self._wordings.find(meaning, self.result.block) if self.result else None

    @cached_property
    def job(self) -> str:
        """The id of what it started in the background, if anything."""
        return started["id"] if (started := self.says(Meaning.JOB)) else ""

    @cached_property
    def outcome(self) -> str:
        """How it ended, as far as the agent states that it did not end well. Otherwise nothing (law 12)."""
        if self.says(Meaning.STOPPED):
            return "stopped"
        if (ended := self.says(Meaning.EXIT)) and ended["status"] != "0":
            return f"exit {ended['status']}"
        return "failed" if self.result and self.result.block.failed else ""

    @cached_property
    def is_doubtful(self) -> bool:
        """Whether it may have had no effect. Many protocols have no flag, so a result's first words count too."""
        return not self.result or bool(self.outcome or _COMPLAINT.match(self.result.block.text[:200]))


def read_actions(conversation: Conversation, cut: int, wordings: Wordings) -> list[Action]:
    """Read the agent's calls with their results, newest first: those just before the cut, and the tail's last."""
    every = conversation.calls
    end = bisect(every, cut, key=lambda call: call.seq)
    start = max(end - _RECENT, 0)
    chosen = (*_old_calls(conversation, every[:start]), *every[start:end], *every[end:][-_RECENT:])
    calls = {call.seq: call for call in chosen}
    return [Action(calls[seq], conversation.results.get(seq), wordings) for seq in sorted(calls, reverse=True)]


def _old_calls(conversation: Conversation, old: Sequence[Event]) -> Iterator[Event]:
    edits = [call for call in old if verb_of(call.block.name) is Verb.CHANGE]
    yield from edits[-_MAX_OLD:]
    yield from islice((call for call in reversed(edits) if ".md" in call.block.text[:300]), _MAX_OLD)
    yield from islice((call for call in reversed(old) if is_briefing(call.block.name)), _MAX_OLD)
    for said in (*conversation.requests[:1], *conversation.requests[-_OPENINGS:]):
        start = bisect(old, said.event.seq, key=lambda call: call.seq)
        yield from old[start : start + _OPENING_CALLS]


def _patched(text: str) -> list[tuple[str, Touch]]:
    if "*** " not in text and "+++ b/" not in text:
        return []
    return [
        ((path or diffed).strip(), Touch.REMOVED if change == "Delete File" else Touch.CHANGED)
        for change, path, diffed in _PATCHED.findall(text)
    ]
