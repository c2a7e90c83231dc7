"""What a session's model is given of notes and pins: at a window's opening, and when a person has changed them."""

from collections.abc import Collection, Iterator

from django.conf import settings
from django.db import DatabaseError
from msgspec.structs import replace

from engine.archive import incidents, projects
from engine.archive.crossing import Access, Reader
from engine.archive.models import Session
from engine.archive.notes import Notebook, Project
from engine.archive.tree import Tree
from engine.context import memory
from engine.context.authorship import Line
from engine.context.budget import Budget
from engine.context.events import Memory, Note, Window
from engine.context.memory import PROJECT_TOPIC, USER_TOPIC, ProjectMemory
from engine.context.notes import NoteHistory
from engine.context.redaction import mask_credentials


def at_opening(tree: Tree, budget: Budget) -> Memory | None:
    """Write what a window would open with now. None if the project cannot be read, which `due` then makes up for."""
    session, versions = tree.session, tree.index.notes
    if (of_project := _of_project(session, budget)) is None:
        return None
    text = memory.notice([*of_project, *memory.of_session(versions, budget, session.notes_tool)])
    return Memory(text, memory.revision_of(versions))


def due(
    tree: Tree, window: Window, budget: Budget, told: Collection[str], *, is_starting: bool
) -> Iterator[tuple[str, str]]:
    """Yield the topics and texts that a window lacks. A session's first has no opening, and so lacks all.

    What a project holds is given only as a window starts, and then stays as it is (law 3).
    """
    session, versions = tree.session, tree.index.notes
    lacks_project = is_starting and window.memory is None and PROJECT_TOPIC not in told
    if lacks_project and (parts := _of_project(session, budget)) is not None:
        yield PROJECT_TOPIC, memory.notice(parts)
    revisions = [int(topic.removeprefix(USER_TOPIC)) for topic in told if topic.startswith(USER_TOPIC)]
    known = max([window.memory.revision if window.memory else 0, *revisions])
    if (revision := memory.revision_of(versions)) != known:
        parts = memory.of_session(versions, budget, session.notes_tool, since=known if known < revision else 0)
        yield f"{USER_TOPIC}{revision}", memory.notice(parts)


def as_shown(history: NoteHistory, reader: Reader) -> list[tuple[Line, str | None]]:
    """Pair each line of a project's note with what a reader may see of it: all, its credentials masked, or nothing."""
    lines, writers = history.lines_on([0]), history.first_writers()
    masked = mask_credentials("\n".join(line.text for line in lines)).split("\n")
    shown: list[tuple[Line, str | None]] = []
    for line, safe in zip(lines, masked, strict=True):
        access = Access.WHOLE
        if line.text.strip() and not line.is_users:
            access = reader.access(writers[line.text].providers if line.text in writers else ())
        shown.append((line, {Access.WHOLE: line.text, Access.MASKED: safe}.get(access)))
    return shown


def project_notes(book: Notebook, reader: Reader) -> list[Note]:
    """List a project's notes as a reader may see them."""
    notes = (
        replace(note, text="\n".join(text for _, text in as_shown(book.history(note.name), reader) if text is not None))
        for note in book.notes
    )
    return [note for note in notes if note.text.strip()]


def _of_project(session: Session, budget: Budget) -> list[str] | None:
    if not session.project or not settings.OPTIONS.memory.projects:
        return []
    book, reader = Notebook(Project(session.user_id, session.project)), Reader(session)
    others = projects.sessions_in(session.user_id, session.project).filter(parent_name="")
    others = others.exclude(name__in=[session.name, session.parent_name])
    try:
        in_reach = (reader.access(each) is not Access.NONE for each in others.values_list("providers", flat=True))
        held = ProjectMemory(book.pins, project_notes(book, reader), any(in_reach))
    except DatabaseError as error:
        incidents.fault("Reading the project's notes", error, session)
        return None
    return memory.of_project(held, budget, session.notes_tool, session.history_tool)
