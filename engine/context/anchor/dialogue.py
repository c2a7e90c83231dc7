"""The user's words and the model's, as a digest quotes them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from engine.context.anchor import phrases
from engine.context.anchor.abridging import as_briefing, as_document, as_reply, as_request
from engine.context.anchor.arguments import fields_of, first_of
from engine.context.anchor.conversation import Said
from engine.context.anchor.record import Record
from engine.context.anchor.room import INDENT, QUOTED, Quotation
from engine.context.events import Directive, Kind

_MAX_NEWEST = 250  # requests or remarks; no digest has room for more
_MAX_SEARCHED = 2000  # characters at each end of an old request that are searched for rules
_OPENING, _MAX_OLD, _MAX_OLD_RULES = 20, 600, 60  # requests that are searched past the newest, and that are quoted
_PASTED_CHARS = 4000  # are quoted of a text that cannot be whole
_INHERITED_CHARS = 16_000
_OWN_HEADING = re.compile(r"^== (.+) ==$", re.M)
_TAG = re.compile(r"</?[\w-]{1,40}>")


def requests(record: Record, room: int) -> tuple[list[Quotation], list[Quotation]]:
    """Quote the user: in the window that closes and the one before it, and in older ones. Repeats are quoted once."""
    gone = [said for said in reversed(record.conversation.requests) if record.given.leaves(said.event)]
    distinct = list({_identity(said): said for said in reversed(gone)}.values())
    distinct.sort(key=lambda said: -said.event.seq)
    window = gone[0].event.window if gone else 0
    recent: list[Quotation] = []
    older: list[Quotation] = []
    for rank, said in enumerate(distinct[:_MAX_NEWEST]):
        (recent if said.event.window >= window - 1 else older).append(_request(record, said, rank, room))
    older += islice(_old_rules(record, distinct[_MAX_NEWEST:]), _MAX_OLD_RULES)
    images = (image for image in record.conversation.images[-_OPENING:] if record.given.leaves(image))
    older += (Quotation(image.seq, f"[{image.seq}] (An image was attached.)") for image in images)
    return recent + list(_commands(record)), older


def kept_requests(record: Record) -> list[Quotation]:
    """Mark the places of the requests that stay in the window, so that what answered them makes sense."""
    kept = (said.event.seq for said in record.conversation.requests if said.event.seq in record.given.kept)
    return [Quotation(seq, f"[{seq}] {record.given.asker}: (kept in this window)", weight=10) for seq in kept]


def replies(record: Record) -> list[Quotation]:
    """Quote the model: the replies that ended its turns, and what it found or decided between calls."""
    given, conversation = record.given, record.conversation
    gone = (said for said in reversed(conversation.replies) if given.leaves(said.event) and said.text)
    ending, seen = _first_ending(record), set()
    quotations: list[Quotation] = []
    prompts = {said.event.seq for said in conversation.requests[-_MAX_NEWEST:]}
    prompts |= {action.result.seq for action in record.past if action.result and action.is_doubtful}
    for said in islice(gone, 2 * _MAX_NEWEST):
        text = phrases.finding(said.text[:40_000]) if said.mid_work else said.text
        if text and text not in seen and said is not ending and len(quotations) < _MAX_NEWEST:
            seen.add(text)
            quotations.append(
                _reply(said, record.shortened(text), given.freshness(said.event), reacts=said.event.parent in prompts)
            )
    if ending and given.leaves(ending.event):
        quotations.append(_reply(ending, ending.text, max(given.freshness(ending.event), 0.7), reacts=False))
    return quotations


def summaries(record: Record) -> list[Quotation]:
    """Quote the agent's own summary, where the session is known only from there on."""
    return [
        Quotation(e.seq, f"[{e.seq}] A summary of earlier work:\n", e.block.text, 1, 200, 20_000, as_document, QUOTED)
        for e in record.conversation.summaries
        if record.given.leaves(e) and e.block.kind is Kind.TEXT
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
    return record.conversation.reply_before(second) if second else None


def _identity(said: Said) -> str | int:
    """Return the key by which repeats are found. A "yes" means something else each time, so it goes by its seq."""
    return said.event.seq if said.call or phrases.is_brief(said.text) else said.text


def _request(record: Record, said: Said, rank: int, room: int) -> Quotation:
    text, weight = said.text, 20 / (20 + rank)
    if _has_rule(text):
        weight = max(weight, 0.5)
    margin = "" if said.certain else QUOTED
    whole = len(text) + 2 * text.count("\n") + 2 if len(text) < room * 0.6 else _PASTED_CHARS
    return Quotation(said.event.seq, _speaker(record, said), text, weight, 160, whole, as_request, margin)


def _speaker(record: Record, said: Said) -> str:
    """Say whose words follow. A result that only gives them as the user's is quoted as a result (law 12)."""
    if not said.call:
        return f"[{said.event.seq}] {record.given.asker}: "
    tool, line = said.call.block.name, record.quote.line
    question = first_of(fields_of(said.call.block.text), "question")
    asked = f" “{line(question, 200)}”" if question and question not in said.text else ""
    if said.certain:
        return f"[{said.event.seq}] User, in reply to your {line(tool, 60)} call{asked}: "
    if record.given.wordings.asks(tool):
        return f"[{said.event.seq}] You asked the user{asked}, and {line(tool, 60)} returned:\n"
    return f"[{said.event.seq}] {line(tool, 60)} returned this as the user's words:\n"


def _has_rule(text: str) -> bool:
    ends = text if len(text) < 2 * _MAX_SEARCHED else f"{text[:_MAX_SEARCHED]}\n{text[-_MAX_SEARCHED:]}"
    return phrases.has_constraint(ends)


def _old_rules(record: Record, requests: Sequence[Said]) -> Iterator[Quotation]:
    """Quote requests that are very old only if they lay down a rule. The session's opening comes first."""
    for said in (*requests[-_OPENING:], *requests[:-_OPENING][:_MAX_OLD]):
        if said.certain and len(said.text) < _MAX_SEARCHED and _has_rule(said.text):
            yield Quotation(said.event.seq, _speaker(record, said), said.text, 0.5, 160, 400, as_request)


def _commands(record: Record) -> Iterator[Quotation]:
    """Quote the slash commands that the model acted on. One that the agent answered itself has a notice after it."""
    directives = record.conversation.directives[-_MAX_NEWEST:]
    answered = {each.parent for each in directives if each.topic == Directive.NOTICE}
    for each in directives:
        if each.topic == Directive.SLASH_COMMAND and each.seq not in answered and record.given.leaves(each):
            words = " ".join(_TAG.sub(" ", each.block.text[:_PASTED_CHARS]).split())
            yield Quotation(each.seq, f"[{each.seq}] User (a command): ", words, record.given.freshness(each))


def _reply(said: Said, text: str, freshness: float, *, reacts: bool) -> Quotation:
    """Weigh a reply. Of remarks between calls, those that give a reason or react to the user or a failure tell most."""
    seq, least, most = said.event.seq, 240, 1500
    if said.mid_work:
        weight = 1 if reacts or phrases.gives_a_reason(text) else min(0.1 + len(text) / 400, 1)
    else:
        weight, least, most = min(1 + len(text) / 3000, 3), 200, int(600 + 4000 * freshness**3)
    return Quotation(seq, f"[{seq}] You: ", text, freshness * weight, least, most, as_reply, INDENT)
