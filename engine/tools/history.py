"""`ctx_history`: the model's way back into its session's archive."""

from bisect import bisect_right
from datetime import UTC, datetime
from itertools import accumulate, groupby
from typing import Annotated

from msgspec import Meta, Struct

from engine.context.events import Event, Kind, Tag
from engine.context.tokens import count
from engine.search import Hit, search
from engine.tools.arguments import BadCallError, page, parsed
from engine.tools.context import ToolContext

Natural = Annotated[int, Meta(ge=0, lt=1 << 31)]
FRAME_TOKENS = 50  # for the lines around a page of text
OPENING_CHARS = 100


class Arguments(Struct):
    op: str = ""
    query: str = ""
    seq: Natural = 0
    to_seq: Natural = 0
    offset: Natural = 0
    role: str = ""
    tool: str = ""
    window: Natural = 0


def ctx_history(context: ToolContext, arguments: str) -> str:
    asked = parsed(arguments, Arguments)
    if asked.op not in OPERATIONS:
        raise BadCallError(f"op must be one of: {', '.join(OPERATIONS)}.")
    return OPERATIONS[asked.op](context, asked, context.budget.tool_output_tokens - FRAME_TOKENS)


def _list(context: ToolContext, asked: Arguments, room: int) -> str:
    lineage = context.tree.index.lineage(context.at)
    windows = [_window_line(list(events)) for _, events in groupby(lineage, lambda event: event.window)]
    shown = _within(windows[::-1], room)[::-1]
    skipped = [f"({len(windows) - len(shown)} earlier windows)"] if len(shown) < len(windows) else []
    return "\n".join([*skipped, *shown, f"live window: #{context.window_no}"])


def _window_line(events: list[Event]) -> str:
    first, last = events[0], events[-1]
    request = next((event for event in events if event.is_request), None)
    opening = (
        f" · asked at seq {request.seq}: {' '.join(request.block.text[:OPENING_CHARS].split())}" if request else ""
    )
    tokens = sum(event.tokens for event in events)
    return f"#{first.window} · seq {first.seq}-{last.seq} · ~{tokens} tokens · {_when(first.time)}{opening}"


def _read(context: ToolContext, asked: Arguments, room: int) -> str:
    archive, last_seq = context.tree.events, context.tree.session.last_seq
    if asked.seq not in archive:
        raise BadCallError(f"op=read needs the seq of an event, from 1 to {last_seq}. op=search finds one.")
    first, end = archive[asked.seq], min(asked.to_seq, last_seq)
    to_seq = f" to_seq={end}" if end > first.seq else ""
    text = page(first.block.text, asked.offset, room, f"op=read seq={first.seq}{to_seq}")
    pages = [f"{_heading(first)}\n{text}"]
    if text != first.block.text[asked.offset :]:
        return pages[0]
    room -= count(pages[0])
    for event in filter(None, map(archive.get, range(first.seq + 1, end + 1))):
        if event.tag is Tag.COMMAND:
            continue
        if (room := room - event.tokens - count(_heading(event))) < 0:
            return "\n\n".join([*pages, f"[Read on with op=read seq={event.seq}{to_seq}]"])
        pages.append(f"{_heading(event)}\n{event.block.text}")
    return "\n\n".join(pages)


def _heading(event: Event) -> str:
    block = event.block
    tool = block.name if block.kind in (Kind.CALL, Kind.RESULT) else ""
    what = _what(block.role, block.kind, tool)
    return f"[seq {event.seq} · {what} · {_when(event.time)} · {len(block.text)} characters]"


def _search(context: ToolContext, asked: Arguments, room: int) -> str:
    if not asked.query.strip():
        raise BadCallError("op=search needs a query: words, a question or an exact string.")
    context.save()  # the search reads the database. A fork holds a copy of what it inherited
    filters = {"role": asked.role, "tool": asked.tool}
    hits = search([context.tree.session.pk], asked.query, limit=12, window=asked.window or None, **filters)
    archive = context.tree.events
    asking = {event.seq for event in context.tree.index.segment(archive[context.at]) if event.is_ours}
    found = [hit for hit in hits if hit.seq not in asking]
    if not found:
        return "Nothing matches. Try other words, or op=list."
    lines = list(map(_hit_lines, found[:10]))
    return "\n\n".join(_within(lines, room) or [page(lines[0], 0, room, f"op=read seq={found[0].seq}")])


def _hit_lines(hit: Hit) -> str:
    where = f"window #{hit.window} · {_when(hit.time)} · ~{hit.tokens} tokens in all · offset {hit.offset}"
    return f"[seq {hit.seq} · {_what(hit.role, hit.kind, hit.tool)} · {where}]\n{hit.snippet}"


def _what(role: str, kind: str, tool: str) -> str:
    return f"{tool} {kind}" if tool else f"{role} {kind}"


def _when(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}Z"


def _within(lines: list[str], tokens: int) -> list[str]:
    return lines[: bisect_right(list(accumulate(count(line) + 1 for line in lines)), tokens)]


OPERATIONS = {"list": _list, "read": _read, "search": _search}
