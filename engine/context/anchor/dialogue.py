"""The user's words and the model's, as a digest quotes them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from engine.context.anchor import phrases
from engine.context.anchor.abridging import as_briefing, as_document, as_reply, as_request
from engine.context.anchor.arguments import fields_of, first_of
from engine.context.anchor.conversation import Said
from engine.context.anchor.record import Record
from engine.context.anchor.room import Quotation
from engine.context.events import Directive

_MAX_NEWEST = 250  # requests or remarks; no digest has room for more
_MAX_SEARCHED = 2000  # characters at each end of an old request that are searched for rules
_OPENING, _MAX_OLD, _MAX_OLD_RULES = 20, 600, 60  # requests that are searched past the newest, and that are quoted
_PASTED_CHARS = 4000  # are quoted of a text that cannot be whole
_INHERITED_CHARS = 16_000
_OWN_HEADING = re.compile(r"^== (.+) ==$", re.M)
_TAG = re.compile(r"</?[\w-]{1,40}>")


def requests(record: Record, room: int) -> tuple[list[Quotation], list[Quotation]]:
    """Quote the user: in the window that closes and the one before it, and in older ones. Repeats are quoted once."""
    given = record.given
    gone = [said for said in reversed(record.conversation.requests) if given.leaves(said.event)]
    distinct = list({_identity(said): said for said in reversed(gone)}.values())
    distinct.sort(key=lambda said: -said.event.seq)
    window = gone[0].event.window if gone else 0
    recent: list[Quotation] = []
    older: list[Quotation] = []
    for rank, said in enumerate(distinct[:_MAX_NEWEST]):
        (recent if said.event.window >= window - 1 else older).append(_request(record, said, rank, room))
    older += islice(_old_rules(distinct[_MAX_NEWEST:]), _MAX_OLD_RULES)
    return recent + list(_commands(record)), older


def kept_requests(record: Record) -> list[Quotation]:
    """Mark the places of the requests that stay in the window, so that what answered them makes sense."""
    kept = (said.event.seq for said in record.conversation.requests if said.event.seq in record.given.kept)
    return [Quotation(seq, f"[{seq}] User: (kept whole in this window)") for seq in kept]


def replies(record: Record) -> list[Quotation]:
    """Quote the model: the replies that ended its turns, and what it found or decided between calls."""
    given = record.given
    gone = (said for said in reversed(record.conversation.replies) if given.leaves(said.event) and said.text)
    ending, seen = _first_ending(record), set()
    quotations: list[Quotation] = []
    prompts = {said.event.seq for said in record.conversation.requests[-_MAX_NEWEST:]}
    prompts |= {action.result.seq for action in record.past if action.failed and action.result}
    for said in islice(gone, 2 * _MAX_NEWEST):
        text = phrases.finding(said.text[:40_000]) if said.mid_work else said.text
        if text and text not in seen and said is not ending and len(quotations) < _MAX_NEWEST:
            seen.add(text)
            quotations.append(_reply(said, text, given.freshness(said.event), said.event.parent in prompts))
    if ending and given.leaves(ending.event):
        quotations.append(_reply(ending, ending.text, 1, reacts=False))
    return quotations


def summaries(record: Record) -> list[Quotation]:
    """Quote the agent's own summary, where the session is known only from there on."""
    return [
        Quotation(e.seq, f"[{e.seq}] A summary of earlier work:\n", e.block.text, 1, 200, 20_000, as_document, "> ")
        for e in record.conversation.summaries
        if record.given.leaves(e)
    ]


def inherited(record: Record) -> list[Quotation]:
    """Quote the briefing that the session was handed, less and less of it as its own work goes on."""
    given = record.given
    opening, _, text = given.inherited.partition("\n")
    if not opening:
        return []
    lead = "You took over from an earlier session. Its briefing follows, in which seqs are that session's:\n"
    most = int(_INHERITED_CHARS * max(given.freshness(given.path[0]), 0.3)) if given.path else _INHERITED_CHARS
    text = _OWN_HEADING.sub(r"\1:", text) + "\n(End of that briefing.)"
    return [Quotation(-1, lead, text, 2, 200, most, as_briefing)]


def _first_ending(record: Record) -> Said | None:
    """Find the last that the model said before the user began a second turn."""
    requests, replies = record.conversation.requests, record.conversation.replies
    answered = replies[0].event.seq if replies else 0
    second = next((said.event.seq for said in requests if said.event.seq > answered and not said.mid_work), 0)
    return last_before(replies, second) if second else None


def last_before(replies: Sequence[Said], seq: int) -> Said | None:
    return next((said for said in reversed(replies) if said.event.seq < seq and said.text), None)


def _identity(said: Said) -> str | int:
    """Return the key by which repeats are found. A "yes" means something else each time, so it goes by its seq."""
    return said.text if len(said.text) > 40 or phrases.says_what_to_do(said.text) else said.event.seq


def _request(record: Record, said: Said, rank: int, room: int) -> Quotation:
    seq, text, who = said.event.seq, said.text, "User"
    if said.call:
        question = first_of(fields_of(said.call.block.text), "question", "prompt")
        asked = f", to your “{record.quote.line(question, 200)}”" if question and question not in text else ""
        who = f"User (through {record.quote.line(said.call.block.name, 60)}{asked})"
    weight = 20 / (20 + rank)
    if _has_rule(text):
        weight = max(weight, 0.5)
    elif not said.call and not phrases.says_what_to_do(text):
        weight /= 8
    whole = len(text) if len(text) < room * 0.6 else _PASTED_CHARS
    return Quotation(seq, f"[{seq}] {who}: ", text, weight, 160, whole, as_request)


def _has_rule(text: str) -> bool:
    ends = text if len(text) < 2 * _MAX_SEARCHED else f"{text[:_MAX_SEARCHED]}\n{text[-_MAX_SEARCHED:]}"
    return phrases.has_constraint(ends)


def _old_rules(requests: Sequence[Said]) -> Iterator[Quotation]:
    """Quote requests that are very old only if they lay down a rule. The session's opening comes first."""
    for said in (*requests[-_OPENING:], *requests[:-_OPENING][:_MAX_OLD]):
        if len(said.text) < _MAX_SEARCHED and _has_rule(said.text):
            yield Quotation(said.event.seq, f"[{said.event.seq}] User: ", said.text, 0.5, 160, 400, as_request)


def _commands(record: Record) -> Iterator[Quotation]:
    """Quote the slash commands that the model acted on. One that the agent answered itself has a notice after it."""
    cues = record.conversation.cues[-_MAX_NEWEST:]
    answered = {cue.parent for cue in cues if cue.topic != Directive.SLASH_COMMAND and cue.topic != Directive.SKILL}
    for cue in cues:
        if cue.topic == Directive.SLASH_COMMAND and cue.seq not in answered and record.given.leaves(cue):
            words = " ".join(_TAG.sub(" ", cue.block.text[:_PASTED_CHARS]).split())
            yield Quotation(cue.seq, f"[{cue.seq}] User (a command): ", words, record.given.freshness(cue))


def _reply(said: Said, text: str, freshness: float, reacts: bool) -> Quotation:
    """Weigh a reply. Of remarks between calls, those that give a reason or react to the user or a failure tell most."""
    seq = said.event.seq
    if not said.mid_work:
        return Quotation(seq, f"[{seq}] You: ", text, freshness * min(1 + len(text) / 3000, 3), 200, 6000, as_reply)
    weight = freshness * (1 if reacts or phrases.gives_a_reason(text) else min(0.2 + len(text) / 1000, 1))
    return Quotation(seq, f"[{seq}] You, at work: ", text, weight, 240, 2000, as_reply)
