"""Reading an export back, and adding to a session what it lacks of it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

import msgspec
from django.db.models import Model
from django.utils.translation import gettext as _
from msgspec import Struct, field

from engine.agents.folders import folder_in
from engine.agents.logs.rows import LogError, Rows
from engine.agents.logs.transcript import LAST_TIME
from engine.archive import mends, models, notes, projects, records
from engine.archive.compression import unpack
from engine.archive.notes import Notebook, Project
from engine.archive.tree import Tree
from engine.context.budget import MAX_SCALE, MIN_SCALE, Band, Cap, Source
from engine.context.events import Event, Window
from engine.context.ladder import Attempt
from engine.context.notes import PINS
from engine.operations import meter
from engine.operations.snapshots import snapshot_at_head
from engine.transfer import export_format, exported_notes
from engine.wire.codec import dumps

M = TypeVar("M", bound=Model)
Attached = models.Window | models.Note | models.UsageRecord | models.Rescue | models.ErrorRecord
EVENTS_AT_ONCE = 2000  # between two saves


class Export(Struct):
    session: models.Session
    events: dict[int, Event] = field(default_factory=dict)
    prompts: list[models.Prompt] = field(default_factory=list)
    attached: list[Attached] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    project_notes: list[models.Note] = field(default_factory=list)
    whole: bool = False

    @property
    def name(self) -> str:
        return self.session.name


def is_export(rows: Rows) -> bool:
    return any(row.get("type") == export_format.HEADER for row in rows.opening)


def read_export(rows: Rows) -> Export:
    """Read an export. One that is cut short gives what it has; one with a hole in it is refused."""
    export: Export | None = None
    for line in rows:
        kind = str(line.get("type"))
        if kind == export_format.HEADER and line.get("version") != export_format.VERSION:
            text = _("%(name)s is an export of a newer format than %(version)s. Upgrade Turnleaf.")
            raise LogError(text % {"name": rows.name, "version": export_format.VERSION})
        try:
            if export and kind == export_format.END:
                export.whole = True
            elif export and kind == export_format.PROJECT_NOTE:
                export.project_notes.append(note := export_format.from_line(models.Note, line))
                _check_attached(Export(export.session), note)
            elif kind in export_format.TABLES:
                export = _with(export, export_format.from_line(export_format.TABLES[kind], line))
                export.pins += msgspec.convert(line.get(export_format.PINS, []), list[str])
        except (TypeError, ValueError) as problem:
            text = _("%(name)s, line %(line)d: %(problem)s. Export the session again.")
            raise LogError(text % {"name": rows.name, "line": rows.line, "problem": problem}) from None
    if export is None:
        raise LogError(_("%s is an export that ends before its session begins. Export the session again.") % rows.name)
    return export


def _with(export: Export | None, row: Model) -> Export:
    if isinstance(row, models.Session) and export is None:
        _check_session(row)
        return Export(row)
    if export is None or isinstance(row, models.Session):
        raise ValueError("an export holds one session, on its second line")
    if isinstance(row, models.Event):
        _require(row.seq > next(reversed(export.events), 0) and 0 < row.time < LAST_TIME, "seq or time is out of order")
        _require_events(export, row.parent)
        export.events[row.seq] = records.event_of(row)
    elif isinstance(row, models.Prompt):
        export.prompts.append(row)
    elif isinstance(row, Attached):
        _check_attached(export, row)
        export.attached.append(row)
    return export


def _check_session(session: models.Session) -> None:
    _require(bool(session.name), "name is missing")
    _require(MIN_SCALE <= session.scale <= MAX_SCALE, "scale is out of range")
    msgspec.convert(session.providers, list[str])
    Band(session.band)  # these raise on a value that they do not know
    Source(session.window_source or Source.ASSUMED)
    Cap(session.cap_source)
    made = msgspec.convert(session.mends, list[dict[str, object]])
    session.set_mends([mend for mend in made if mend.get("defect") != "our_changes"])  # 0.2.0's guess, and no mend
    mends.mends_of(session)


def _check_attached(export: Export, row: Model) -> None:
    if isinstance(row, models.Window):
        window = msgspec.convert(msgspec.structs.asdict(records.window_of(row)), Window)
        _require_events(export, window.at, *window.first, *window.newest)
        numbers = [other.number for other in export.attached if isinstance(other, models.Window)]
        _require(window.number > max(numbers, default=1), "the windows are out of order")
        msgspec.convert(row.redactions, dict[str, int])
    elif isinstance(row, models.Note):
        _require_events(export, row.at)
        msgspec.convert([row.user_lines or [], row.providers], list[list[str]])
    elif isinstance(row, models.UsageRecord):
        _require(math.isfinite(row.time), "time is invalid")
    elif isinstance(row, models.Rescue):
        msgspec.convert(row.steps, list[Attempt])


def _require_events(export: Export, *seqs: int) -> None:
    for seq in seqs:
        _require(not seq or seq in export.events, f"event {seq} is missing")


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def restore(export: Export, tree: Tree, pause: Callable[[], object]) -> None:
    """Add what the tree lacks. It is whole whenever `pause` is called, and may be saved then."""
    session, known = tree.session, tree.session.last_seq
    if any(tree.events.get(seq) != event for seq, event in export.events.items() if seq <= known):
        text = _("The archive has another session %r already. To replace it, run `turnleaf forget` on it first.")
        raise LogError(text % session.name)
    for count, event in enumerate((event for event in export.events.values() if event.seq > known), 1):
        tree.adopt(event)
        if count % EVENTS_AT_ONCE == 0:
            pause()
    book, written = Notebook(tree), [row for row in export.attached if isinstance(row, models.Note)]
    versions = exported_notes.completed(written, [] if book.history(PINS).versions else export.pins)
    new = _missing([*(row for row in export.attached if not isinstance(row, models.Note)), *versions], tree)
    for row in new:
        row.session = session
        if isinstance(row, models.Note):
            book.add(row)
        else:
            tree.attach(row)
    for prompt in export.prompts:
        prompt.user_id = session.user_id
    if session.last_seq == next(reversed(export.events), 0) and (new or session.last_seq > known or not session.head):
        tree.on_save(partial(models.Prompt.objects.bulk_create, export.prompts, ignore_conflicts=True))
        _restore_position(export, tree)
        tree.on_save(
            partial(exported_notes.add_to_project, Project(session.user_id, session.project), export.project_notes)
        )


def _missing(rows: Sequence[M], tree: Tree) -> list[M]:
    session, stored = tree.session, set()
    if session.pk:
        tables = (models.UsageRecord, models.Rescue, models.ErrorRecord)
        present = chain(
            notes.whole(session.notes.order_by("id")), *(t._base_manager.filter(session=session) for t in tables)
        )
        stored = set(map(_identity, present))
    return [
        row
        for row in rows
        if (row.number not in tree.windows if isinstance(row, models.Window) else _identity(row) not in stored)
    ]


def _identity(row: Model) -> bytes:
    """Tell a row from others. A call is the same one after its cost was corrected."""
    is_call = isinstance(row, models.UsageRecord)
    line = export_format.to_line(row)
    return dumps([line[key] for key in ("seq", "time", "aside", "input")] if is_call else line)


def _restore_position(export: Export, tree: Tree) -> None:
    """Take over where the session stood, or as near to it as a file that was cut short allows."""
    session, last = tree.session, tree.session.last_seq
    session.copy_from(export.session, keeping=(*export_format.LOCAL, "last_seq", "project"))
    session.set_project(projects.project_name(export.session.project))
    if session.upstream and not session.providers:
        session.use_provider(session.upstream)
    if not session.project:  # exports of earlier releases name none
        main = (row for row in export.attached if isinstance(row, models.UsageRecord) and not row.aside)
        system = next((row.system_hash for row in main), 0)
        prompt = next((unpack(row.body) for row in export.prompts if row.hash == system), "")
        projects.assign(session, folder_in(session.agent, prompt, tree.events.values()))
    if (session.head and session.head not in tree.events) or session.window_no not in tree.windows:
        session.move_head(session.head if session.head in tree.events else last)
        snapshot = snapshot_at_head(tree)
        meter.record_window(session, snapshot, snapshot.window)
