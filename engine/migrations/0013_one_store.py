"""Move the pins of sessions, and the notes and pins of projects, into the table of notes."""

import re
from itertools import groupby
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def move(apps: Any, _: object) -> None:
    names = ("Session", "Note", "ProjectNote", "ProjectPin")
    sessions, notes, project_notes, project_pins = (apps.get_model("engine", name).objects for name in names)
    notes.update(user_id=Subquery(sessions.filter(pk=OuterRef("session_id")).values("user_id")))
    for session, name in set(notes.filter(by_model=False).values_list("session_id", "name")):
        text = ""
        for row in notes.filter(session_id=session, name=name).order_by("id"):
            text = text[: row.shared] + row.text
            if row.user_lines:
                notes.filter(pk=row.pk).update(user_lines=_passages(text, row.user_lines))

    def pin(pins: list[str], **scope: object) -> None:
        notes.create(name="", text="\n".join(pins), place=0, by_model=False, user_lines=pins, **scope)

    for upstream in set(sessions.exclude(upstream="").values_list("upstream", flat=True)):
        sessions.filter(upstream=upstream).update(providers=[upstream])
    for pk, user, pins, former in list(sessions.values_list("pk", "user_id", "pins", "former_pins")):
        if former:  # a window may still show one, so the model has to be told that it is gone
            pin(list(dict.fromkeys([*former, *pins])), user_id=user, session_id=pk)
        if pins or former:
            pin(pins, user_id=user, session_id=pk)
    rows = project_pins.order_by("user_id", "project", "id").values_list("user_id", "project", "text")
    for (user, project), own in groupby(list(rows), lambda row: row[:2]):
        pin([text for _user, _project, text in own], user_id=user, project=project)
    for old in project_notes.order_by("id"):
        theirs = _passages(old.text, old.user_lines) or None
        scope = {"user_id": old.user_id, "project": old.project, "name": old.name, "created": old.updated}
        notes.create(text=old.text, by_model=not theirs, user_lines=theirs, **scope)


def _passages(text: str, user_lines: list[str]) -> list[str]:
    """Join a person's lines where they follow each other in a text."""
    lines, theirs = text.split("\n"), {line.strip() for line in user_lines}
    marks = "".join(" " if not line.strip() else "x" if line.strip() in theirs else "-" for line in lines)
    return ["\n".join(lines[run.start() : run.end()]) for run in re.finditer("x(?: *x)*", marks)]


class Migration(migrations.Migration):
    dependencies = [("engine", "0012_notes_of_any_scope")]
    operations = [migrations.RunPython(move)]
