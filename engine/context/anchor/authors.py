"""Finding a person's words where no agent's label tells: inside tool results, and among text that an agent repeats."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from engine.context.anchor.arguments import name_words
from engine.context.events import Event

_MIN_REPEATS = 5  # a person may well say much the same a few times
_MIN_RUN = 8  # but does not write after this many results in a row
_WORD = re.compile(r"[^\W\d_]+")
_ASKING = {"ask", "question", "questions", "input", "clarify", "clarification", "confirm", "feedback", "followup"}
_REPORTED = re.compile(
    r"\W{0,3}(?:the )?user\b.{0,400}?\b(?:answered|said|says|replied|responded|feedback|selected|chose|message)\b",
    re.I | re.S,
)
_QUOTED = re.compile(r"<(feedback|answer|user_\w{1,20})>\s*(.*?)\s*</\1>", re.S)
_APPENDED = re.compile(r"</([\w-]{1,40})>\s*\Z")
_RELAYED = re.compile(r"The user (?:sent|said|wrote)\b")
_MAX_CHARS = 20_000


class Texts(Struct, frozen=True, gc=False):
    """What came in the user's voice before one step: after a tool's result, or as several texts at once."""

    number: int
    after_result: bool
    events: Sequence[Event]


def words_in_result(tool: str, output: str) -> str:
    """Return what the user said in a tool's result: an answer, a reason for turning the call down, a new request."""
    if asks_the_user(tool) or ("user" in output[:12].lower() and _REPORTED.match(output) and _is_prose(output)):
        quoted = [text for _, text in _QUOTED.findall(output[:_MAX_CHARS])]
        return "\n".join(quoted) or output.strip()
    if not output.endswith((">", ">\n")) or not (closing := _APPENDED.search(output[-60:])):
        return ""
    before, _, element = output[-_MAX_CHARS:].rpartition(f"<{closing[1]}>")
    words = element.rstrip().removesuffix(f"</{closing[1]}>").strip()
    introduced = closing[1] in ("feedback", "user_message") and "user" in before[-200:]
    return words if before and (introduced or _RELAYED.match(words)) else ""


def recurring(steps: Sequence[Texts]) -> set[int]:
    """Find the seqs of texts that come with step after step, and so are the agent's."""
    by_opening: defaultdict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
    for step in steps:
        for event in step.events:
            by_opening[tuple(_WORD.findall(event.block.text[:60])[:3])].append((step.number, event.seq))
    found = {seq for alike in by_opening.values() for seq in _in_runs(alike, 2, _MIN_REPEATS)}
    # A text that is worded anew each time shows by its place alone. Of two in one step, either may be the person's.
    rest = [(step, [event.seq for event in step.events if event.seq not in found]) for step in steps]
    alone = {seqs[0] for _, seqs in rest if len(seqs) == 1}
    after_results = [(step.number, seq) for step, seqs in rest if step.after_result for seq in seqs]
    found |= alone.intersection(_in_runs(after_results, 1, _MIN_RUN))
    for step, seqs in rest:
        if not step.after_result and not seqs:  # somebody began this turn
            found -= {min(step.events, key=lambda event: event.block.text.startswith("<")).seq}
    return found


@lru_cache(maxsize=256)
def asks_the_user(tool: str) -> bool:
    """Whether a tool's result is the user's answer. `ask_docs` asks somebody else."""
    words = name_words(tool)
    if not words.isdisjoint(("user", "human")):
        return not words.isdisjoint(_ASKING)
    return bool(words) and (words <= _ASKING or words in ({"attempt", "completion"}, {"plan", "mode", "respond"}))


def _is_prose(output: str) -> bool:
    """Whether it opens with a sentence, unlike a file that starts `user = …`."""
    return all(word.strip(".,:'").replace("'", "").isalpha() for word in output[:80].split()[:3])


def _in_runs(texts: Sequence[tuple[int, int]], stride: int, length: int) -> Iterator[int]:
    """Of pairs of step and seq, yield the seqs in runs of so many steps, each at most `stride` after the last."""
    breaks = [n for n in range(1, len(texts)) if texts[n][0] - texts[n - 1][0] > stride]
    for start, end in pairwise([0, *breaks, len(texts)]):
        if len({step for step, _ in texts[start:end]}) >= length:
            yield from (seq for _, seq in texts[start:end])
