"""Looking through a refused request for one kind of defect. Each search gives the changes that would mend it."""

import json
import re
from collections import Counter
from collections.abc import Callable

from engine.context.events import Block, Event, Kind, Role
from engine.context.mends import Change, Defect, Fix, change_to
from engine.wire.codec import object_in
from engine.wire.media import parts_of
from engine.wire.mending import media_findings, pairs
from engine.wire.mending.fixes import tool_references, with_whole_characters
from engine.wire.mending.refused import RefusedRequest

MIN_FIELD_LIMIT = 500  # a smaller limit is on an id or a name
HUGE_CHARS = 100_000
_HALF = re.compile("[\ud800-\udfff]")
_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


def find(defect: Defect, refused: RefusedRequest) -> list[Change]:
    """List the changes that would rid the request of a defect. Empty if it has none of that kind."""
    return [change for change in _SEARCHES[defect](refused) if change.seq]


def altered_thoughts(refused: RefusedRequest) -> list[Change]:
    """Find the thoughts that the agent sends back otherwise than the model gave them."""

    def is_altered(thought: Event) -> bool:
        sent, own = thought.block, refused.archive[thought.seq].block
        return own.kind is Kind.THOUGHT and bool(own.name and own.text) and own.text != sent.text

    return [change_to(event, Fix.RESTORE) for event in refused.of_kind(Kind.THOUGHT) if is_altered(event)]


def _broken_pair(refused: RefusedRequest) -> list[Change]:
    found = pairs.breaks(refused.events)
    if broken := sorted({*found.calls, *found.results}):
        return [change_to(refused.events[i], Fix.PAIR) for i in broken]
    return [change_to(event, Fix.POINTER) for event in refused.named() if event.block.kind is Kind.OTHER]


def _bad_call(refused: RefusedRequest) -> list[Change]:
    calls, error = refused.of_kind(Kind.CALL), refused.error
    if error.location and error.location.field == "id" and (items := _with_long_item_id(refused)):
        return [change_to(event, Fix.DROP if event.block.kind is Kind.THOUGHT else Fix.DETACH) for event in items]
    uses = Counter(call.block.call_id for call in calls)
    misnamed = [call for call in calls if not _NAME.fullmatch(call.block.name)]
    malformed = [call for call in calls if not _ID.fullmatch(call.block.call_id)]
    repeated = [call for call in calls if uses[call.block.call_id] > 1]
    if error.mentions(r"length of 9"):
        malformed = [call for call in calls if not re.fullmatch(r"[a-zA-Z0-9]{9}", call.block.call_id)]
    first = repeated if error.mentions("unique|duplicate") else misnamed if error.mentions("name") else []
    return [change_to(call, Fix.RENAME) for call in first or malformed or misnamed or repeated]


def _with_long_item_id(refused: RefusedRequest) -> list[Event]:
    """List the reply's items whose own id, which they can do without, is longer than the error allows."""
    limit = refused.error.limit(16, MIN_FIELD_LIMIT) or 64
    replies = (event for event in refused.events if event.block.role is Role.ASSISTANT and event.block.raw)
    return [event for event in replies if len(str(json.loads(bytes(event.block.raw or b"")).get("id"))) > limit]


def _bad_arguments(refused: RefusedRequest) -> list[Change]:
    calls = (call for call in refused.of_kind(Kind.CALL) if b'"custom' not in call.block.extra)  # those take any text
    return [change_to(call, Fix.QUOTE) for call in calls if not _is_json_object(call.block.text)]


def _is_json_object(arguments: str) -> bool:
    """Whether a strict parser would take them, which it does not with the escape of half a character."""
    spelled = arguments.encode(errors="replace")
    return object_in(arguments) is not None and with_whole_characters(spelled) == spelled


def _empty_text(refused: RefusedRequest) -> list[Change]:
    """Find blank texts. Failing those, what most providers take: an empty result, or calls beside an empty string."""
    events, results = refused.events, refused.of_kind(Kind.RESULT)
    said = {id(e.block.raw) for e in events if e.block.raw and e.block.kind is not Kind.THOUGHT and not _is_blank(e)}
    changes = [
        change_to(event, Fix.DROP if id(event.block.raw) in said or _is_prefill(event, refused) else Fix.FILL)
        for event in events
        if _is_blank(event) and event.block.role is not Role.SYSTEM
    ]
    with_blank_part = (r for r in results if any(not str(part.get("text", True)).strip() for part in parts_of(r.block)))
    if (changes := changes + [change_to(result, Fix.FILL) for result in with_blank_part]) or (
        Defect.EMPTY_TEXT not in refused.error.defects
    ):
        return changes
    calls = (call for call in refused.of_kind(Kind.CALL) if call.block.raw and call.block.siblings)
    return [change_to(r, Fix.FILL) for r in results if not r.block.text.strip() and not r.block.media] or [
        change_to(call, Fix.DETACH) for call in calls if json.loads(bytes(call.block.raw or b"")).get("content") == ""
    ]


def _is_blank(event: Event) -> bool:
    return event.block.kind is Kind.TEXT and not event.block.text.strip()


def _is_prefill(event: Event, refused: RefusedRequest) -> bool:
    return event is refused.events[-1] and event.block.role is Role.ASSISTANT


def _half_character(refused: RefusedRequest) -> list[Change]:
    def has_half(event: Event) -> bool:
        wire = event.block.media + event.block.extra
        return bool(_HALF.search(event.block.text)) or with_whole_characters(wire) != wire

    return [change_to(event, Fix.SPELL) for event in refused.events if has_half(event)]


def _long_field(refused: RefusedRequest) -> list[Change]:
    """Cut each text that is past the limit, of the kind that the error points to or gives the length of."""
    texts = [event for event in refused.events if event.block.kind in (Kind.TEXT, Kind.CALL, Kind.RESULT)]
    figures = [figure for figure in refused.error.figures() if figure >= MIN_FIELD_LIMIT]
    measured = [event for event in texts if len(event.block.text) in figures and len(figures) > 1]
    named = measured or [event for event in texts if event in refused.located]
    if not (limit := _field_limit(refused, named or texts, figures if measured else [])):
        return []
    kinds = {event.block.kind for event in named or texts}
    long = [e for e in texts if e.block.kind in kinds and len(e.block.text.encode(errors="replace")) > limit]
    past = [event for event in long if len(event.block.text) > limit] or long  # it may count bytes
    return [change_to(event, Fix.CUT, size=min(limit, max(refused.room, MIN_FIELD_LIMIT))) for event in past]


def _field_limit(refused: RefusedRequest, texts: list[Event], figures: list[int]) -> int:
    """Find the limit: as worded, or beside the text's own length. Failing both, guess at half of a huge text."""
    longest = max((len(event.block.text) for event in texts), default=0)
    if Defect.LONG_FIELD in refused.error.defects and (stated := refused.error.limit(MIN_FIELD_LIMIT, 1 << 31)):
        return stated
    guess = longest // 2 if longest > HUGE_CHARS or refused.again else 0
    return max((figure for figure in figures if figure < longest), default=guess)


def _stale_reasoning(refused: RefusedRequest) -> list[Change]:
    """Drop the thought that the error names. If it names none, or then names another, drop them all."""
    thoughts, named = refused.of_kind(Kind.THOUGHT), [] if refused.again else refused.named()
    if refused.error.mentions(r"required\W+reasoning\W+item"):
        return _without_item_ids(refused)
    if refused.error.mentions(r"encrypted") and (refused.again or not thoughts):  # a summary is encrypted too
        summaries = [change_to(event, Fix.POINTER) for event in refused.events if event.block.is_compaction]
        return [change_to(event, Fix.DROP) for event in thoughts] or summaries
    return [change_to(event, Fix.DROP) for event in [each for each in thoughts if each in named] or thoughts]


def _without_item_ids(refused: RefusedRequest) -> list[Change]:
    """Write anew each item that has an id from a provider's store, and drop the thoughts, which need theirs."""
    items = (event for event in refused.events if event.block.raw and event.block.kind is not Kind.THOUGHT)
    tied = [e for e in items if e.block.role is Role.ASSISTANT or "id" in json.loads(bytes(e.block.raw or b""))]
    return [change_to(e, Fix.DETACH) for e in tied] + [change_to(e, Fix.DROP) for e in refused.of_kind(Kind.THOUGHT)]


def _foreign_item(refused: RefusedRequest) -> list[Change]:
    """Mend all blocks like the one that the error points to, since a provider names only the first that it meets."""
    location, located = refused.error.location, [event.block for event in refused.located]
    if location and location.field == "id" and location.part is None:
        return _without_item_ids(refused)
    if located and all(block.kind is Kind.THOUGHT for block in located):
        shapes = set(map(_fields_of, located))
        alike = (event for event in refused.of_kind(Kind.THOUGHT) if _fields_of(event.block) in shapes)
        return [change_to(event, Fix.DROP) for event in alike]
    if located and all(block.kind is Kind.OTHER and not block.call_id and not block.media for block in located):
        types = set(map(_type_of, located))
        return [change_to(e, Fix.POINTER) for e in refused.of_kind(Kind.OTHER) if _type_of(e.block) in types]
    return []


def _fields_of(thought: Block) -> frozenset[str]:
    """Name the wire fields that a thought fills, which tell one provider's from another's."""
    spellings = json.loads(thought.extra or b"{}").values()
    return frozenset(name for fields in spellings for name, value in fields.items() if value and name != "summary")


def _type_of(block: Block) -> str:
    return str(parts_of(block)[0].get("type"))


def _missing_tool(refused: RefusedRequest) -> list[Change]:
    """Find the references to tools that the request does not offer, or failing that knowledge, that the error names."""

    def is_missing(name: str) -> bool:
        return name in refused.error.text if refused.tools is None else name not in refused.tools

    found = ((event, tool_references(event.block)) for event in refused.events)
    missing = ((event, tuple(i for i, name in names.items() if is_missing(name))) for event, names in found)
    return [change_to(event, Fix.UNLINK, parts=parts) for event, parts in missing if parts]


def _bad_block(refused: RefusedRequest) -> list[Change]:
    """Point to the one block that the error names, unless that is somebody's words."""
    named = [event for event in refused.named() if event.block.kind in (Kind.OTHER, Kind.IMAGE, Kind.RESULT)]
    return [change_to(event, Fix.POINTER) for event in named] if len(named) == 1 else []


_SEARCHES: dict[Defect, Callable[[RefusedRequest], list[Change]]] = {
    Defect.TOO_MANY_IMAGES: media_findings.too_many_images,
    Defect.HEAVY_IMAGE: media_findings.heavy_image,
    Defect.WIDE_IMAGE: media_findings.wide_image,
    Defect.BAD_IMAGE: media_findings.bad_image,
    Defect.NO_IMAGES: media_findings.no_images,
    Defect.IMAGE_IN_RESULT: media_findings.image_in_result,
    Defect.LONG_FILE: media_findings.long_file,
    Defect.BAD_FILE: media_findings.bad_file,
    Defect.BROKEN_PAIR: _broken_pair,
    Defect.BAD_CALL: _bad_call,
    Defect.BAD_ARGUMENTS: _bad_arguments,
    Defect.EMPTY_TEXT: _empty_text,
    Defect.HALF_CHARACTER: _half_character,
    Defect.LONG_FIELD: _long_field,
    Defect.STALE_REASONING: _stale_reasoning,
    Defect.FOREIGN_ITEM: _foreign_item,
    Defect.MISSING_TOOL: _missing_tool,
    Defect.BAD_BLOCK: _bad_block,
}
