"""What an agent's fixed phrases mean. Each agent lists its own in `agents/NAME/wordings.py`."""

import re
from collections.abc import Callable, Collection, Sequence
from enum import IntEnum, auto
from functools import lru_cache

from engine.context.events import Block, Event, Kind

# Reads a reply and the texts after it as a round with a tool. Gives the reply's words, the call, the result, and how
# many of the texts that result took.
TextRound = Callable[[Event, Sequence[Event]], tuple[str, Event, Event, int] | None]

TYPED = ""  # in place of a tool's name: a text in the user's voice


class Meaning(IntEnum):
    """What a wording shows. The comments name the groups that its pattern captures."""

    USERS_WORDS = auto()  # words: what the user typed, where nobody else could have written it
    NEXT_REQUEST = auto()  # words: likewise, and they begin a turn
    HEARSAY = auto()  # words: given as the user's, where a file or a web page could have written the same
    ANSWER = auto()  # the result of a tool that asks the user
    APPROVAL = auto()  # the user approved a plan. words, if any: the plan as they left it
    STOPPED = auto()  # the call was turned down or interrupted
    EXIT = auto()  # status: a command's exit status
    FRAME = auto()  # what the agent puts around a tool's output
    JOB = auto()  # id: of a command or a sub-agent that goes on in the background
    REPORT = auto()  # a message from a job or another agent. words, if any: less its frame
    INSTRUCTIONS = auto()  # name: a skill or a file of rules, which runs from the match to the end of the text


class Wording:
    """One phrase of an agent's, and where it counts: at the start of a text, or within its last `tail` characters."""

    def __init__(
        self, meaning: Meaning, pattern: str, tools: Collection[str] = (), *, tail: int = 0, flagged: bool = False
    ) -> None:
        self.meaning, self._pattern, self._tail = meaning, re.compile(pattern, re.DOTALL), tail
        self._tools = tools  # in whose results it counts. With none, that is every tool
        self._flagged = flagged  # whether it counts only in a result that is marked as an error

    def counts_in(self, tool: str) -> bool:
        return tool in self._tools if self._tools else tool != TYPED

    def find(self, block: Block) -> re.Match[str] | None:
        if self._flagged and not block.failed:
            return None
        if self._tail:
            return self._pattern.search(block.text, max(len(block.text) - self._tail, 0))
        return self._pattern.match(block.text)


class Wordings:
    """An agent's wordings, by their meaning. Of those with one meaning, the first that matches counts."""

    def __init__(self, *rows: Wording, text_round: TextRound = lambda *_: None) -> None:
        self.rows, self.text_round = rows, text_round
        self._for_tool = lru_cache(maxsize=1024)(self._select)

    def _select(self, tool: str, meanings: tuple[Meaning, ...]) -> list[Wording]:
        return [row for meaning in meanings for row in self.rows if row.meaning is meaning and row.counts_in(tool)]

    def first(self, meanings: tuple[Meaning, ...], block: Block) -> tuple[Meaning, re.Match[str]] | None:
        """Find the first of these meanings that a block has."""
        for row in self._for_tool(block.name or "?" if block.kind is Kind.RESULT else TYPED, meanings):
            if found := row.find(block):
                return row.meaning, found
        return None

    def find(self, meaning: Meaning, block: Block) -> re.Match[str] | None:
        found = self.first((meaning,), block)
        return found[1] if found else None

    def asks(self, tool: str) -> bool:
        """Whether a tool's result is as a rule the user's answer."""
        return bool(self._for_tool(tool, (Meaning.ANSWER,)))

    def output(self, result: Block) -> str:
        """Return a result's text, less the agent's frame around it and any instructions at its end."""
        start, end = 0, len(result.text)
        for frame in filter(None, (row.find(result) for row in self._for_tool(result.name, (Meaning.FRAME,)))):
            start, end = (start, min(end, frame.start())) if frame.start() else (max(start, frame.end()), end)
        if loaded := self.find(Meaning.INSTRUCTIONS, result):  # a window keeps those by themselves
            end = min(end, loaded.start())
        return result.text[start:end]


NO_WORDINGS = Wordings()
