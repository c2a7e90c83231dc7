"""Applying mends to a path. Each fix gives the same bytes every time, so that later requests only grow (law 3)."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind, Role
from engine.context.identity import hashed
from engine.context.mends import Change, Fix, Mend, digest
from engine.context.tokens import count_block
from engine.wire import media, parts
from engine.wire.codec import Json, dumps, dumps_text
from engine.wire.mending import pairs

EMPTY = "[empty]"
POINTER = "[{what} left out, since the provider refused it. It is archived whole at seq {seq}.]"
SHRUNK = "[Image resized to {width}×{height} for the provider. The original is archived at seq {seq}.]"
GAP = "\n[… {missing} of {total} characters left out. It is archived whole at seq {seq}. …]\n"
UNLINKED = "[The tools that were loaded here are no longer available.]"
MAX_NAME = 64
_ESCAPE = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")


Shrunk = dict[Change, tuple[Block, list[Block]]]  # each block whose images were shrunk, and what it became


def mended(path: Sequence[Event], mends: Iterable[Mend], archive: Mapping[int, Event], shrunk: Shrunk) -> list[Event]:
    """Return a path with its mends applied, in the order in which they were made.

    `shrunk` is read and added to, so that a new mend does not shrink a session's earlier images again.
    """
    events = list(path)
    for changes in _batches(mends):
        events = _changed(events, changes, archive, shrunk)
        if marked := {change.seq for each in changes.values() for change in each if change.fix is Fix.PAIR}:
            events = pairs.paired(events, marked)
    return events


def _batches(mends: Iterable[Mend]) -> Iterator[Mapping[int, list[Change]]]:
    """Group the changes by seq, in as few passes as leave a second fix to a block after the first."""
    batch: defaultdict[int, list[Change]] = defaultdict(list)
    for mend in mends:
        if any(change.seq in batch or change.fix is Fix.RENAME for change in mend.changes):
            yield batch
            batch = defaultdict(list)
        for change in mend.changes:
            batch[change.seq].append(change)
    yield batch


def with_whole_characters(body: bytes) -> bytes:
    """Put U+FFFD for each half of a surrogate pair that stands alone in some JSON."""
    if b"\\ud" not in body and b"\\uD" not in body:
        return body
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body)


def _changed(
    events: list[Event], changes: Mapping[int, list[Change]], archive: Mapping[int, Event], shrunk: Shrunk
) -> list[Event]:
    result: list[Event] = []
    new_ids: dict[str, str] = {}  # of renamed calls, until their results have followed
    detaching = False
    for event in events:
        block = event.block
        if event.seq not in changes and not new_ids and not detaching:
            result.append(event)
            continue
        change = next((c for c in changes.get(event.seq, ()) if c.digest == digest(event, c.fix)), None)
        if change and change.fix is Fix.RESTORE:
            result.append(archive[event.seq])
            continue
        blocks = _fixed(event, change, shrunk) if change and change.fix in _FIXES else [block]
        if change and change.fix is Fix.RENAME:
            new_ids[block.call_id] = blocks[0].call_id
        elif block.kind is Kind.RESULT and block.call_id in new_ids:
            blocks = [replace(block, call_id=new_ids.pop(block.call_id), siblings=0)]
        # The rest of a reply may be tied by its ids to a thought that is gone.
        unties = change is not None and (change.fix is Fix.DETACH or block.kind is Kind.THOUGHT)
        detaching = block.role is Role.ASSISTANT and (detaching or unties)
        if (detaching or unties) and block.kind is not Kind.THOUGHT:
            blocks = [replace(each, raw=None, siblings=0) for each in blocks]
        result += [event if each is block else _with_block(event, each) for each in blocks]
    return result


def _fixed(event: Event, change: Change, shrunk: Shrunk) -> list[Block]:
    if change.fix is not Fix.SHRINK:
        return _FIXES[change.fix](event, change)
    if change not in shrunk or shrunk[change][0] != event.block:
        shrunk[change] = event.block, _shrink(event, change)
    return shrunk[change][1]


def _with_block(event: Event, block: Block) -> Event:
    same = block.text is event.block.text and block.media is event.block.media
    return replace(event, block=block, tokens=event.tokens if same else count_block(block))


def _as_text(block: Block, text: str) -> Block:
    """Return a block that says only this. One that was a message of its own loses the bytes that it came as."""
    if block.kind in (Kind.IMAGE, Kind.OTHER):
        role = Role.USER if block.role is Role.TOOL else block.role
        return Block(role, Kind.TEXT, text, cache_mark=block.cache_mark, raw=None if block.name else block.raw)
    return replace(block, text=text, media=b"", media_tokens=0, siblings=0)


def _text_part(beside: Json, text: str) -> Json:
    """Spell a text as the protocol of another part does."""
    return {"type": "input_text" if str(beside.get("type")).startswith("input_") else "text", "text": text}


def _holds_one_part(result: Block) -> bool:
    """Whether a result's content is a single object, which has no room for a text beside it."""
    return result.media.startswith(b"{")


def _with_parts(result: Block, content: list[Json]) -> Block:
    """Return a tool result with other parts. If all are text it is one string, which every provider takes."""
    read = parts.read_result("", result.call_id, content[0] if _holds_one_part(result) else content, b"")
    spelled = b"" if all(part.get("type") in parts.TEXT_TYPES for part in content) else read.media
    return replace(result, text=read.text, media=spelled, media_tokens=read.media_tokens, siblings=0)


def _with_part(block: Block, part: Json) -> Block:
    """Return an image's block with another image."""
    read = parts.read_part("", block.role, part)
    return replace(block, text=read.text, media=dumps(part), media_tokens=read.media_tokens, siblings=0)


def _swapped_parts(block: Block, positions: Collection[int], swap: Callable[[Json], Json]) -> list[Json]:
    return [swap(part) if position in positions else part for position, part in enumerate(media.parts_of(block))]


def _pointer(event: Event, change: Change) -> list[Block]:
    def words(part: Json) -> str:
        what = "Image" if media.is_image(part) else "File" if change.parts else "Block"
        return POINTER.format(what=what, seq=event.seq)

    block = event.block
    if block.kind is not Kind.RESULT or _holds_one_part(block) or not change.parts:
        return [_as_text(block, words(next(iter(media.parts_of(block)), {})))]
    content = _swapped_parts(block, change.parts, lambda part: _text_part(part, words(part)))
    return [_with_parts(block, content)]


def _shrink(event: Event, change: Change) -> list[Block]:
    block, notes = event.block, []

    def shrunk(part: Json) -> Json:
        data = media.payload(part).data
        old, new = media.measure(data), media.shrink(data, change.side, change.size)
        if old is None or new is None:
            return _text_part(part, POINTER.format(what="Image", seq=event.seq))
        if old.width * old.height != new.width * new.height:
            notes.append(_text_part(part, SHRUNK.format(width=new.width, height=new.height, seq=event.seq)))
        return media.with_payload(part, new.media_type, new.data)

    content = _swapped_parts(block, change.parts, shrunk)
    if block.kind is Kind.RESULT:
        return [_with_parts(block, content + notes)]
    if not media.is_image(content[0]):
        return _pointer(event, change)
    told = (replace(_as_text(block, note["text"]), cache_mark=b"") for note in notes)
    return [_with_part(block, content[0]), *told]


def _cut(event: Event, change: Change) -> list[Block]:
    """Cut a text to its head and tail, so that it fits the limit whether that counts characters or bytes."""
    block, kept = event.block, change.size // 2
    while True:
        gap = GAP.format(missing=len(block.text) - 2 * kept, total=len(block.text), seq=event.seq)
        text = block.text[:kept] + gap + block.text[len(block.text) - kept :]
        if block.kind is Kind.CALL and block.text.lstrip().startswith("{"):
            text = dumps_text({"excerpt": text})
        if not kept or len(text.encode(errors="replace")) <= change.size:
            break
        kept = kept * 9 // 10
    attached = [part for part in media.parts_of(block) if "text" not in part] if block.kind is Kind.RESULT else []
    if attached and not _holds_one_part(block):
        return [_with_parts(block, [_text_part(attached[0], text), *attached])]
    return [_as_text(block, text)]


def _fill(event: Event, _: Change) -> list[Block]:
    block = event.block
    filled = [part for part in media.parts_of(block) if str(part.get("text", True)).strip()]
    return [_with_parts(block, filled) if filled else _as_text(block, EMPTY)]


def _quote(event: Event, _: Change) -> list[Block]:
    text = event.block.text
    return [_as_text(event.block, dumps_text({"invalid_json": text} if text.strip() else {}))]


def tool_references(block: Block) -> dict[int, str]:
    """Return the tools that a search's result loads, by their position in it."""
    found = enumerate(_search_hits(block))
    return {i: str(part.get("tool_name")) for i, part in found if part.get("type") == "tool_reference"}


def _search_hits(block: Block) -> list[Json]:
    """List what a search for tools found, whether the agent ran it or the provider did."""
    if block.kind is Kind.OTHER and '"tool_references"' in block.text:
        content = media.parts_of(block)[0].get("content")
        return list(content.get("tool_references", ())) if isinstance(content, dict) else []
    return media.parts_of(block) if block.kind is Kind.RESULT else []


def _unlink(event: Event, change: Change) -> list[Block]:
    block = event.block
    kept = [part for i, part in enumerate(_search_hits(block)) if i not in change.parts]
    if block.kind is Kind.RESULT:
        return [_with_parts(block, kept) if kept else _as_text(block, UNLINKED)]
    result = media.parts_of(block)[0]
    result["content"]["tool_references"] = kept
    return [replace(block, text=dumps_text(result), siblings=0)]


def _rename(event: Event, _: Change) -> list[Block]:
    """Give a call nine letters and digits as its id, which is the strictest form that any provider asks for."""
    block = event.block
    name = re.sub(r"[^\w-]", "_", block.name, flags=re.ASCII)[:MAX_NAME] or "unnamed"
    return [replace(block, call_id=f"{hashed(event.seq, block.call_id):09x}"[:9], name=name, siblings=0)]


_FIXES: dict[Fix, Callable[[Event, Change], list[Block]]] = {
    Fix.POINTER: _pointer,
    Fix.SHRINK: _shrink,
    Fix.CUT: _cut,
    Fix.DROP: lambda *_: [],
    Fix.FILL: _fill,
    Fix.QUOTE: _quote,
    Fix.RENAME: _rename,
    Fix.UNLINK: _unlink,
}
