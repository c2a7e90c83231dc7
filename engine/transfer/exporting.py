"""A session on its way out: Markdown to read, or JSON Lines that `import` restores whole."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain

from django.db.models import Model, QuerySet

from engine.archive.models import Event, Note, Prompt, Session, UsageRecord, Window
from engine.archive.notes import Project, whole
from engine.context.events import Kind, Tag
from engine.context.notes import PINS
from engine.transfer import export_format
from engine.wire.codec import dumps

PAGE = 200  # events read at a time


def as_json_lines(session: Session) -> Iterator[bytes]:
    """Yield a session's export, line by line.

    Of a session that is at work meanwhile, it holds what there was when it began.
    """
    session = Session.objects.get(pk=session.pk)
    seq = session.last_seq
    attached: list[Iterable[Model]] = [
        session.windows.filter(at__lte=seq, cut__lte=seq + 1).order_by("number"),
        (note for note in whole(session.notes.order_by("id")) if note.at <= seq),
        UsageRecord.calls.filter(session=session, seq__lte=seq).order_by("id"),
        session.rescues.order_by("id"),
        session.refusals.filter(at__lte=seq).order_by("id"),
    ]
    yield dumps({"type": export_format.HEADER, "version": export_format.VERSION}) + b"\n"
    pins = session.notes.filter(name=PINS).order_by("id").values_list("user_lines", flat=True).last()
    yield dumps(export_format.to_line(session) | {export_format.PINS: pins or []}) + b"\n"
    for row in chain(_prompts(session).order_by("hash"), _events(session), *attached):
        yield dumps(export_format.to_line(row)) + b"\n"
    for note in _project_notes(session):
        yield dumps(export_format.to_line(note) | {"type": export_format.PROJECT_NOTE}) + b"\n"
    yield dumps({"type": export_format.END}) + b"\n"


def _project_notes(session: Session) -> Iterator[Note]:
    return whole(Project(session.user_id, session.project).notes.order_by("id"))


def _prompts(session: Session) -> QuerySet[Prompt]:
    named = UsageRecord.calls.filter(session=session).values_list("system_hash", "tools_hash").distinct()
    hashes = {*chain.from_iterable(named)}
    return Prompt.objects.filter(user_id=session.user_id, hash__in=hashes)


def as_markdown(session: Session) -> Iterator[bytes]:
    return (f"{paragraph}\n\n".encode(errors="backslashreplace") for paragraph in _paragraphs(session))


def _paragraphs(session: Session) -> Iterator[str]:
    yield f"# {_inline(str(session))}"
    facts = {
        "Session": session.name,
        "Agent": session.agent,
        "Model": session.model,
        "Parent": session.parent_name,
        "Forked from": session.forked_from,
        "Started": f"{session.created:%Y-%m-%d %H:%M} UTC",
    }
    yield "\n".join(f"- {name}: {_inline(value)}" for name, value in facts.items() if value)
    waiting = list(session.windows.order_by("-number"))
    yield "## Window #1"
    before = 0
    for event in _events(session):
        while waiting and waiting[-1].number <= event.window:
            yield from _window(waiting.pop())
        yield _heading(event, before)
        yield _fenced(event.text) if event.tag or event.kind != Kind.TEXT else _quoted(event.text)
        before = before if event.tag == Tag.ASIDE else event.seq
    for window in reversed(waiting):
        yield from _window(window)
    for note in whole(session.notes.order_by("id")):
        yield f"## {_title(note)} · after seq {note.at} · {note.created:%Y-%m-%d %H:%M:%S}"
        yield _quoted(note.text)
    for note in _project_notes(session):
        yield f"## Project · {_title(note)} · {note.created:%Y-%m-%d %H:%M:%S}"
        yield _quoted(note.text)


def _title(note: Note) -> str:
    return "Pins" if note.name == PINS else f"Note: {_inline(note.name)}"


def _events(session: Session) -> Iterator[Event]:
    """Page by page, so that no cursor stays open while a slow reader takes them."""
    events, after = session.events.filter(seq__lte=session.last_seq).order_by("seq"), 0
    while page := list(events.filter(seq__gt=after)[:PAGE]):
        yield from page
        after = page[-1].seq


def _window(window: Window) -> Iterator[str]:
    yield f"## Window #{window.number} · {window.trigger} · {window.created:%Y-%m-%d %H:%M:%S}"
    yield from map(_fenced, filter(None, (window.anchor, window.memory and window.memory["text"])))


def _heading(event: Event, before: int) -> str:
    facts = (
        f"[{event.seq}] {event.role}",
        "" if event.kind == Kind.TEXT else event.kind.replace("_", " "),
        "" if event.kind == Kind.THOUGHT else _inline(event.name),
        "failed" if event.failed else "",
        event.tag,
        "" if event.parent == before else f"follows [{event.parent}]" if event.parent else "a new start",
        f"{datetime.fromtimestamp(event.time, UTC):%Y-%m-%d %H:%M:%S}",
    )
    return "### " + " · ".join(filter(None, facts))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def _quoted(text: str) -> str:
    """Prose keeps its own Markdown, unless that could pass for a heading of ours, open a fence for good or be HTML."""
    return _fenced(text) if re.search(r"^ {0,3}#|```|~~~|<[A-Za-z!/?]|!\[", text, re.MULTILINE) else text


def _inline(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", " ".join(text.split()))
