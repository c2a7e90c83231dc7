"""`ctx_history`: listing, reading and searching the archive of a session, and of the others in its project."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from engine.archive import projects
from engine.archive.tree import Tree
from engine.context.events import Event, Kind, Tag
from engine.context.tokens import count
from engine.search import Found, Hit, find
from engine.search.branches import Branches, branches_in
from engine.search.indexing import CALL_REACH
from engine.search.query import fold, parse
from engine.tools import hits, specs
from engine.tools.base import BadCallError, ToolContext, page, parsed
from engine.tools.scope import Member, RecallScope, Scope, masked
from engine.wire.media import Payload, images_in

Natural = Annotated[int, Meta(ge=0, lt=1 << 31)]
FRAME_TOKENS = 50  # for the lines around a page of text
OPENING_CHARS = 100
SESSIONS_LISTED = 30
FEW_HITS = 3
NO_IMAGES = "[A result cannot carry the image here. If you need it, ask the user to attach it again.]"


class Arguments(Struct):
    op: str = ""
    query: str = ""
    seq: Natural = 0
    to_seq: Natural = 0
    offset: Natural = 0
    role: str = ""
    tool: str = ""
    window: Natural = 0
    scope: Scope = "session"
    session: str = ""


def ctx_history(context: ToolContext, arguments: str) -> str:
    """Answer a call from a session that runs through the gateway."""
    asked, session = parsed(arguments, Arguments), context.tree.session
    if asked.op == "search":
        context.save()  # the search reads the database
    visible = RecallScope(session.user_id, session.project, context.tree, context.at)
    answer = recall(visible, asked, context.budget.tool_output_tokens)
    return f"{answer}\nlive window: #{context.window_no}" if asked.op == "list" else answer


def images_read(tree: Tree, arguments: str) -> list[Payload]:
    """List the images of the event that a call reads from its own session, for a door that can return them."""
    try:
        asked = parsed(arguments, Arguments)
    except BadCallError:
        return []
    event = tree.events.get(asked.seq) if asked.op == "read" and not asked.session and not asked.offset else None
    return images_in(event.block) if event else []


def recall(visible: RecallScope, asked: Arguments, tokens: int) -> str:
    """Run one operation within a caller's reach, and answer in at most about so many tokens."""
    if asked.op not in OPERATIONS:
        raise BadCallError(f"op must be one of: {', '.join(OPERATIONS)}.")
    return OPERATIONS[asked.op](visible, asked, tokens - FRAME_TOKENS)


def _list(visible: RecallScope, asked: Arguments, room: int) -> str:
    """List a session's windows, or a project's sessions."""
    if not asked.session and (asked.scope == "project" or not visible.own):
        return _list_sessions(visible, asked.offset, room)
    tree, at = visible.open(asked.session)
    by_window = groupby(tree.index.lineage(at), lambda event: event.window)
    windows = [_window_line(list(events), partial(visible.text_of, tree)) for _, events in by_window]
    shown = _within(windows[::-1], room)[::-1]
    skipped = [f"({len(windows) - len(shown)} earlier windows)"] if len(shown) < len(windows) else []
    return "\n".join([*skipped, *shown]) or "That session is empty."


def _window_line(events: list[Event], text_of: Callable[[Event], str]) -> str:
    first, last = events[0], events[-1]
    request = next((event for event in events if event.is_user_message), None)
    opening = f" · asked at seq {request.seq}: {' '.join(text_of(request)[:OPENING_CHARS].split())}" if request else ""
    tokens = sum(event.tokens for event in events)
    return f"#{first.window} · seq {first.seq}-{last.seq} · ~{tokens} tokens · {hits.when(first.time)}{opening}"


def _list_sessions(visible: RecallScope, offset: int, room: int) -> str:
    visible.need_project()
    others = [member for member in visible.members if member.pk != visible.own_id and not member.parent_name]
    listed = others[offset : offset + SESSIONS_LISTED]
    rows = projects.sessions_in(visible.user_id, visible.project).in_bulk([member.pk for member in listed])
    lines = [
        f"{hits.origin(visible, member)}{hits.when(row.updated.timestamp())} · seq 1-{row.last_seq} · "
        + (masked(row.title) if visible.crosses(member.pk) else row.title)
        for member in listed
        if (row := rows.get(member.pk))
    ]
    end = offset + len(lines := _within(lines, room) or lines[:1])
    more = [f"[{len(others) - end} more. Go on with op=list scope=project offset={end}]"] if end < len(others) else []
    return "\n".join([*lines, *more]) or "This project has no other sessions."


def _read(visible: RecallScope, asked: Arguments, room: int) -> str:
    """Read an event, or a range of them, as far as there is room. A call comes with its result."""
    tree, at = visible.open(asked.session)
    first, last_seq = tree.events.get(asked.seq), tree.session.last_seq
    if not first:
        raise BadCallError(f"op=read needs the seq of an event, from 1 to {last_seq}. op=search finds one.")
    end, branches = min(asked.to_seq, last_seq), branches_in(tree, at)
    read = f"op=read session={asked.session}" if asked.session else "op=read"
    to_seq = f" to_seq={end}" if end > first.seq else ""
    pages = []
    if first.tag is not Tag.COMMAND:
        whole = visible.text_of(tree, first)
        text = page(whole, asked.offset, room, f"{read} seq={first.seq}{to_seq}")
        pages.append(f"{_heading(first, branches)}\n{text}")
        if text != whole[asked.offset :]:
            return pages[0]
        room -= count(pages[0])
    for event in _following(tree, first, end):
        whole, heading, rest = (
            visible.text_of(tree, event),
            _heading(event, branches),
            to_seq if event.seq < end else "",
        )
        if (room := room - count(heading)) >= event.tokens:
            pages.append(f"{heading}\n{whole}")
            room -= event.tokens
        elif event.seq > end and room > FRAME_TOKENS:  # the result of a call, which is worth having in part
            return "\n\n".join([*pages, f"{heading}\n{page(whole, 0, room, f'{read} seq={event.seq}')}"])
        else:
            return "\n\n".join([*pages, f"[Read on with {read} seq={event.seq}{rest}]"])
    return "\n\n".join(pages) or f"Seq {first.seq} is between the user and Turnleaf, and no part of the conversation."


def _following(tree: Tree, first: Event, end: int) -> Iterator[Event]:
    """Yield the rest of a range, less typed commands and receipts, and then the results that its calls still lack."""
    waiting = {first.block.call_id} if first.block.kind is Kind.CALL else set()
    for event in filter(None, map(tree.events.get, range(first.seq + 1, max(first.seq, end) + CALL_REACH))):
        block = event.block
        if event.seq > end and not waiting:
            return
        answers = block.kind is Kind.RESULT and block.call_id in waiting
        if answers:
            waiting.remove(block.call_id)
        elif block.kind is Kind.CALL and event.seq <= end:
            waiting.add(block.call_id)
        if event.tag is not Tag.COMMAND and (answers or event.seq <= end):
            yield event


def _heading(event: Event, branches: Branches) -> str:
    block = event.block
    what = hits.what(block.role, block.kind, block.name if block.kind in (Kind.CALL, Kind.RESULT) else "")
    mark = hits.mark(event.seq, event.tag, event.parent, branches)
    return f"[seq {event.seq} · {what}{mark} · {hits.when(event.time)} · {len(block.text)} characters]"


def _search(visible: RecallScope, asked: Arguments, room: int) -> str:
    """Search the sessions that the call names. If that finds little, say how much the rest of the project has."""
    if not asked.query.strip():
        raise BadCallError("op=search needs a query: words, a question or an exact string.")
    members = visible.searched(asked.scope, asked.session)
    found = _find(members, asked)
    called = visible.own.session.history_tool if visible.own else specs.HISTORY.name
    # A plugin logs a search like any other call, and a search must not find itself.
    found = replace(found, hits=[hit for hit in found.hits if not hit.tool or hit.tool != called])
    asking, request = _present_turn(visible)
    others = [hit for hit in found.hits if hit.session_id != visible.own_id or hit.seq not in asking | request]
    shown = others or [hit for hit in found.hits if hit.seq not in asking]
    remarks = _not_indexed(found)
    if not asked.session and asked.scope == "session" and _is_little(others, asked.query):
        remarks += _elsewhere([member for member in visible.members if member not in members], asked)
    room -= sum(map(count, remarks))
    answer = (
        hits.written(shown, asked.query, visible, members, room)
        if shown
        else "Nothing matches. Try other words, or op=list."
    )
    return "\n\n".join([answer, *remarks])


def _find(members: Sequence[Member], asked: Arguments) -> Found:
    sessions, window = [member.pk for member in members], asked.window or None
    return find(sessions, asked.query, limit=hits.CANDIDATES, role=asked.role, tool=asked.tool, window=window)


def _present_turn(visible: RecallScope) -> tuple[set[int], set[int]]:
    """Return the seqs of the present rounds with our tools, and of the short request that they directly follow.

    The model has just read both, and they match its query better than any answer does.
    """
    if not (visible.own and visible.at):
        return set(), set()
    segment = visible.own.index.segment(visible.own.events[visible.at])
    before = visible.own.events.get(segment[0].parent)
    is_short = before and before.is_user_message and len(before.block.text) < 4 * OPENING_CHARS
    return {event.seq for event in segment if event.is_ours}, {segment[0].parent} if is_short else set()


def _is_little(found: Sequence[Hit], query: str) -> bool:
    """Whether there are few hits, or none of the best holds most of the query's words."""
    words = parse(query).words
    held = (sum(word in fold(hit.passages[0].text) for word in words) for hit in found[:FEW_HITS])
    return len(found) < FEW_HITS or 2 * max(held) <= len(words)


def _elsewhere(members: Sequence[Member], asked: Arguments) -> list[str]:
    if not (number := len(_find(members, asked).hits)):
        return []
    many = f"{number} or more hits" if number == hits.CANDIDATES else f"{number} hit{'s' * (number > 1)}"
    return [f"[Other sessions of this project have {many}. Search again with scope=project.]"]


def _not_indexed(found: Found) -> list[str]:
    if not found.unindexed:
        return []
    return ["[A part of the archive is not yet indexed, so hits may be missing. Search again in a little while.]"]


def _within(lines: list[str], tokens: int) -> list[str]:
    return lines[: bisect_right(list(accumulate(count(line) + 1 for line in lines)), tokens)]


OPERATIONS = {"list": _list, "read": _read, "search": _search}
