"""Adding the notes and pins of an export to the archive."""

from collections.abc import Sequence

from engine.archive import notes
from engine.archive.models import Note
from engine.archive.notes import Notebook, Project
from engine.context.authorship import Line, passages_in
from engine.context.notes import PINS
from engine.operations.pins import version_with


def completed(versions: Sequence[Note], pins: Sequence[str]) -> list[Note]:
    """Fill in what an export may leave out: which passages are a person's, and a version for the session's pins."""
    texts: dict[str, str] = {}
    theirs: dict[str, set[str]] = {}
    for row in (row for row in versions if row.name != PINS):
        lines = row.text.split("\n")
        if not row.by_model and not any("\n" in each for each in row.user_lines or ()):
            others = {line.strip() for line in texts.get(row.name, "").split("\n")} - theirs.get(row.name, set())
            listed = (
                [line for line in lines if line.strip() not in others] if row.user_lines is None else row.user_lines
            )
            own = theirs[row.name] = {line.strip() for line in listed} - {""}
            row.user_lines = list(passages_in([Line(line, line.strip() in own) for line in lines]))
        texts[row.name] = row.text
    return [*versions, *([version_with(pins)] if pins and not any(row.name == PINS for row in versions) else [])]


def add_to_project(project: Project, versions: Sequence[Note]) -> None:
    """Give a project the notes that it has never had. One that it has may be newer than the export, and stays."""

    def add(book: Notebook) -> None:
        known = {version.name for version in book.versions}
        for row in versions:
            if row.name not in known:
                book.add(row)

    if project.path and versions:
        notes.transact(project, add)
