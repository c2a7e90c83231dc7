"""Writing a search's hits for the model: the passages worth most, each call with its result, and no repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from engine.context.events import Kind, Role, Tag
from engine.context.tokens import count, fitting
from engine.search import Hit, terms
from engine.search.branches import Branch, Branches, branches_of
from engine.search.finding import Passage, rows_at
from engine.search.query import parse
from engine.search.texts import EventRow, unescape
from engine.tools.scope import Member, RecallScope, masked

MAX_CHARS = 7750  # about 2,000 tokens, so that searching often is cheap
CANDIDATES = 30
CALL_CHARS, RESULT_CHARS, ANSWER_CHARS = 100, 120, 160  # of the other half of a hit
FURTHER = 0.85  # what an event's second and third passages count for
THRIFT = 0.3  # a passage's score is divided by its length to this power, so that two short ones can beat a long one
REPEAT = 0.75  # the share of its words that a passage has in common with one that it repeats


@dataclass(eq=False)
class _Entry:
    """A hit, and those of its passages that are shown."""

    hit: Hit
    session: str  # as `origin` gives it
    branches: Branches
    partner: str  # a line for its call, its result or its answer
    passages: list[Passage] = field(default_factory=list)

    @property
    def is_abandoned(self) -> bool:
        return self.branches.of(self.hit.parent if self.hit.tag == Tag.ASIDE else self.hit.seq) is Branch.ABANDONED

    def text(self, *more: Passage) -> str:
        """Write the heading, and the passages in their order. An event that is shown in part gives its offsets."""
        hit, passages = self.hit, sorted([*self.passages, *more], key=lambda passage: passage.offset)
        body, end = "", passages[0].offset
        for passage in passages:
            body += ("" if passage.offset == end else f"\n[… offset {passage.offset}]\n") + passage.text
            end = passage.offset + len(passage.text)
        is_whole = sum(len(passage.text) for passage in passages) >= hit.chars
        part = "" if is_whole else f" · ~{hit.tokens} tokens in all · offset {passages[0].offset}"
        about = what(hit.role, hit.kind, hit.tool) + mark(hit.seq, hit.tag, hit.parent, self.branches)
        lines = (self.partner, body.rstrip()) if hit.kind == Kind.RESULT else (body.rstrip(), self.partner)
        return "\n".join([f"[{self.session}seq {hit.seq} · {about} · {when(hit.time)}{part}]", *filter(None, lines)])


def written(hits: Sequence[Hit], query: str, visible: RecallScope, members: Sequence[Member], tokens: int) -> str:
    """Write as much of these hits as fits in `MAX_CHARS` and in so many tokens, best first."""
    found = {hit.session_id for hit in hits}
    sessions = {member.pk: member for member in members if member.pk in found}
    origins = {pk: origin(visible, member) for pk, member in sessions.items()}
    shapes = branches_of({pk: member.head for pk, member in sessions.items()})
    partners = _texts(visible, [(hit.session_id, hit.partner) for hit in hits if hit.partner])
    crossing = _texts(visible, [(hit.session_id, hit.seq) for hit in hits if visible.crosses(hit.session_id)])
    entries = [
        _Entry(
            _cut_from(crossing.get((hit.session_id, hit.seq)), hit) if visible.crosses(hit.session_id) else hit,
            origins[hit.session_id],
            shapes[hit.session_id],
            _partner_line(partners.get((hit.session_id, hit.partner))),
        )
        for hit in hits
    ]
    entries.sort(key=lambda entry: entry.is_abandoned)
    if not (shown := _fill(entries, tokens)):  # a small window has no room for a whole passage
        best = entries[0]
        return fitting(best.text(Passage(best.hit.offset, best.hit.snippet, 0)), tokens)
    return "\n\n".join(entry.text() for entry in (_latest_word_first(shown, query) if len(sessions) > 1 else shown))


def _texts(visible: RecallScope, places: Sequence[tuple[int, int]]) -> dict[tuple[int, int], tuple[EventRow, str]]:
    """Read events, each with its text as the caller may see it."""
    rows = rows_at(places)
    asked = rows_at(
        (r.session_id, r.parent) for r in rows.values() if r.role == Role.USER and visible.crosses(r.session_id)
    )

    def text_of(row: EventRow) -> str:
        question = asked.get((row.session_id, row.parent))
        return (
            masked(row.text(), question.text() if question else "") if visible.crosses(row.session_id) else row.text()
        )

    return {place: (row, text_of(row)) for place, row in rows.items()}


def _cut_from(event: tuple[EventRow, str] | None, hit: Hit) -> Hit:
    """Cut a hit's passages from its event's masked text. Masking each alone would miss a key that it holds in part."""
    text = event[1] if event else ""
    passages = [replace(each, text=text[each.offset : each.offset + len(each.text)]) for each in hit.passages]
    return replace(hit, passages=passages, snippet=text[hit.offset : hit.offset + len(hit.snippet)])


def origin(visible: RecallScope, member: Member) -> str:
    """Say which session and agent something is from, unless it is from the caller's own."""
    if member.pk == visible.own_id:
        return ""
    return f"session {visible.short_id(member)} · {member.agent or 'unnamed agent'} · "


def mark(seq: int, tag: str, parent: int, branches: Branches) -> str:
    """Warn that an event is no longer, or never was, part of the conversation as it stands."""
    branch = branches.of(parent if tag == Tag.ASIDE else seq)
    if branch is Branch.ABANDONED:
        return " · ABANDONED by a rewind or a retry"
    if branch is Branch.SEPARATE:
        return " · from a separate or abandoned conversation"
    if seq in branches.rewritten:
        return f" · later rewritten as seq {branches.rewritten[seq]}"
    return f" · another version of seq {parent}, or an unfinished reply to it" if tag == Tag.ASIDE else ""


def what(role: str, kind: str, tool: str) -> str:
    return f"{tool} {kind.removeprefix('tool_')}" if tool else role if kind == Kind.TEXT else f"{role} {kind}"


def when(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}Z"


def _partner_line(partner: tuple[EventRow, str] | None) -> str:
    """Write a line for the other half of a hit: a result's call, a call's result or a request's answer."""
    if partner is None:
        return ""
    event, text = partner
    if event.kind == Kind.RESULT:  # a command's output tends to end with how it went
        label, half = "result", RESULT_CHARS // 2
        text = f"{text[:half]} … {text[-half:]}" if len(text) > RESULT_CHARS else text
    else:
        label, chars = ("call", CALL_CHARS) if event.kind == Kind.CALL else (f"answer, seq {event.seq}", ANSWER_CHARS)
        text = text[:chars] + "…" * (len(text) > chars)
    return f"({label}: {' '.join(text.split())})"


def _fill(entries: Sequence[_Entry], tokens: int) -> list[_Entry]:
    """Give the room to the passages that are worth most, and return the entries that got any."""

    def order(offer: tuple[_Entry, int, Passage]) -> tuple[bool, bool, float]:
        entry, rank, passage = offer
        is_sure = not rank and (entry.hit.is_exact or entry is entries[0])
        return entry.is_abandoned, not is_sure, -passage.score * FURTHER**rank / (len(passage.text) + 150) ** THRIFT

    offers = [(entry, rank, passage) for entry in entries for rank, passage in enumerate(entry.hit.passages)]
    chars, shown = MAX_CHARS, list[tuple[frozenset[str], Hit]]()
    for entry, _, passage in sorted(offers, key=order):
        if len(passage.text) > chars:
            continue
        words = frozenset(terms.WORD.findall(unescape(passage.text)))
        if any(_repeats(words, entry.hit, *other) for other in shown):
            continue
        if any((hit.session_id, hit.seq) == (entry.hit.session_id, entry.hit.partner) for _, hit in shown):
            entry.partner = ""
        before, after = f"{entry.text()}\n\n" if entry.passages else "", f"{entry.text(passage)}\n\n"
        if (length := len(after) - len(before)) <= chars and (cost := count(after) - count(before)) <= tokens:
            entry.passages.append(passage)
            shown.append((words, entry.hit))
            chars, tokens = chars - length, tokens - cost
    places = {(hit.session_id, hit.seq) for _, hit in shown}
    for entry in entries:
        if (entry.hit.session_id, entry.hit.partner) in places:
            entry.partner = ""
    return [entry for entry in entries if entry.passages]


def _repeats(words: frozenset[str], hit: Hit, shown: frozenset[str], its: Hit) -> bool:
    """Whether a passage adds nothing to one that is shown. A newer version that differs at all does add something."""
    if (hit.time, hit.seq) >= (its.time, its.seq) or hit.kind == Kind.TEXT or len(words) < 20:
        return bool(words) and words == shown and hit.role == its.role
    return len(words & shown) > REPEAT * len(words | shown)


def _latest_word_first(entries: list[_Entry], query: str) -> list[_Entry]:
    """Order the turns that are on the best one's topic by session, newest first: a decision may have been reversed."""
    said = [each for each in entries if each.hit.kind == Kind.TEXT and not each.hit.tag and not each.is_abandoned]
    if not said:
        return entries
    asked = {term for term, weight in parse(query).weights.items() if weight == 1}
    held = {entry: asked & terms.count(entry.passages[0].text).keys() for entry in said}
    topic = held[said[0]]
    rivals = [entry for entry in said if 2 * len(held[entry] & topic) >= len(topic)]
    times = {entry.hit.session_id: entry.hit.time for entry in reversed(rivals)}  # a session's own order stays
    by_age = iter(sorted(rivals, key=lambda entry: -times[entry.hit.session_id]))
    return [next(by_age) if entry in rivals else entry for entry in entries]
