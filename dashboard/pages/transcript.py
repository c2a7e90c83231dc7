"""One page of a session's events."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from dashboard.pages.words import speaker
from engine.archive.compression import printable
from engine.archive.models import Event, Session, Window
from engine.context.events import Kind, Role, Tag
from engine.wire.codec import object_in

PAGE_EVENTS = 40
LEAD_EVENTS = 5  # shown before the event that a link points to
SHOWN_CHARS = 4000  # of one event; a link leads to the rest
OPEN_CHARS = 1200  # a longer text is folded
GIST_CHARS = 160
FOLDED_KINDS = (Kind.CALL, Kind.RESULT, Kind.THOUGHT, Kind.OTHER)
FOLDED_TAGS = (Tag.STANDING, Tag.INJECTED, Tag.SUMMARY, Tag.ASIDE)


class Line(Struct, frozen=True):
    event: Event
    who: str
    text: str
    gist: str
    length: int
    tokens: int  # as the provider counts
    partial: bool
    folded: bool
    seen: bool  # by the model, now
    shortened: bool
    request: bool
    ours: bool
    windows: list[Window]  # those that opened after it


class Transcript(Struct, frozen=True):
    lines: list[Line]
    earlier: int  # where the neighbouring pages start, or 0
    later: int


def page(session: Session, seen: Mapping[int, bool], *, start: int, seq: int, offset: int) -> Transcript:
    """From `start`, or around `seq`, or else the newest. `offset` is a place in the text of `seq` to show."""
    newest = max(1, session.last_seq - PAGE_EVENTS + 1)
    start = max(1, min(start or seq - LEAD_EVENTS, session.last_seq - LEAD_EVENTS)) if start or seq else newest
    end = start + PAGE_EVENTS
    opened = defaultdict(list)
    for window in session.windows.filter(at__gte=start, at__lt=end).order_by("number").defer("body"):
        opened[window.at].append(window)
    events = session.events.filter(seq__gte=start, seq__lt=end).order_by("seq").defer("extra", "media")
    lines = [_line(e, offset if e.seq == seq else 0, seen, opened[e.seq]) for e in events]
    return Transcript(lines, max(1, start - PAGE_EVENTS) if start > 1 else 0, end if end <= session.last_seq else 0)


def gist(text: str, kind: str = Kind.TEXT) -> str:
    """How a text begins, on one line. Of a call, that is its arguments without their names."""
    if kind == Kind.CALL and (arguments := object_in(text)):
        text = " ".join(value for value in arguments.values() if isinstance(value, str)) or text
    return printable(" ".join(text[:GIST_CHARS].split()))


def _line(event: Event, offset: int, seen: Mapping[int, bool], windows: list[Window]) -> Line:
    text = event.text
    begin = max(0, min(offset - GIST_CHARS, len(text) - SHOWN_CHARS))
    return Line(
        event=event,
        who=speaker(event.role, event.kind, event.tag),
        text=printable(text[begin : begin + SHOWN_CHARS]),
        gist=gist(text, event.kind),
        length=len(text),
        tokens=round(event.tokens * event.session.scale),
        partial=len(text) > SHOWN_CHARS,
        folded=event.kind in FOLDED_KINDS or event.tag in FOLDED_TAGS or len(text) > OPEN_CHARS,
        seen=event.seq in seen,
        shortened=not seen.get(event.seq, True),
        request=event.role == Role.USER and event.tag == Tag.PLAIN,
        ours=event.tag in (Tag.HIDDEN, Tag.REMINDER, Tag.COMMAND),
        windows=windows,
    )
