"""`ctx_notes`: what the model writes down for its later windows, and for the project's later sessions."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated

from django.db import DatabaseError
from msgspec import Meta, Struct

from engine.archive import notes
from engine.archive.compression import printable
from engine.archive.models import Note
from engine.archive.notes import Notebook, Project
from engine.context.authorship import Line, appended, passages_in, text_of, with_passages
from engine.operations.memory import as_shown, project_notes
from engine.operations.notes import TooLongError, check_length, typed_text
from engine.tools.base import BadCallError, ToolContext, page, parsed
from engine.tools.scope import RecallScope, Scope

SAVED_TO_PROJECT = "Saved the project's"
USERS_STAY = " The lines that the user wrote in it stay, at its end."
UNSEEN_STAY = " So that nothing is lost unseen, the lines that others wrote and you have not been shown stay too."


class Arguments(Struct):
    op: str = ""
    text: str | None = None
    query: str = ""
    name: Annotated[str, Meta(max_length=100)] = "notes"
    offset: Annotated[int, Meta(ge=0)] = 0
    scope: Scope = "session"


def ctx_notes(context: ToolContext, arguments: str) -> str:
    asked = parsed(arguments, Arguments)
    tree, tokens = context.tree, context.budget.tool_output_tokens
    if asked.scope == "project":
        return in_project(RecallScope(tree.session.user_id, tree.session.project, tree, context.at), asked, tokens)
    _check(asked)
    texts = {note.name: note.text for note in tree.index.notes_on(tree.index.lineage(context.at))}
    if asked.op in LOOKS:
        return LOOKS[asked.op](asked, texts, tokens)
    book, text = Notebook(tree), appended(texts.get(asked.name, "") if asked.op == "append" else "", _text(asked))
    _check_length(book, text)
    book.add(Note(name=asked.name, text=text, at=context.at))
    lacks_users = with_passages(text, book.history(asked.name).user_lines()) != text
    return f"Saved {asked.name!r} ({len(text)} characters).{USERS_STAY * lacks_users}"


def in_project(visible: RecallScope, asked: Arguments, tokens: int) -> str:
    """Run one operation on the notes of the caller's project."""
    _check(asked)
    visible.need_project()
    project = Project(visible.user_id, visible.project)
    if asked.op in LOOKS:
        book = Notebook(project)
        texts = {note.name: note.text for note in project_notes(book, visible.reader)}
        pins = [f"Pinned by the user: {pin}" for pin in book.pins] if asked.op == "list" else []
        return "\n".join([LOOKS[asked.op](asked, texts, tokens), *pins])
    _check_length(Notebook(project), _text(asked))
    write = partial(notes.transact, project, partial(_write_to_project, visible, asked, visible.seen_of_notes()))
    try:
        return write()
    except DatabaseError:
        if not visible.own:
            raise

        def later() -> None:
            with suppress(BadCallError):  # it would keep the session's events from being saved
                write()

        visible.own.on_save(later)
        return f"The archive is busy. The project's {asked.name!r} will be written as soon as it is free."


def _write_to_project(visible: RecallScope, asked: Arguments, seen: str, book: Notebook) -> str:
    """Replace or extend a project's note. `seen` is all that the caller has been shown of notes, or has written."""
    history, text = book.history(asked.name), _text(asked)
    shown = as_shown(history, visible.reader)
    before, unseen = text_of(line for line, _ in shown), ""
    if asked.op == "append":
        is_repeat = f"\n{before.strip()}".endswith(f"\n{text.strip()}")  # as when a step is retried
        text = before if is_repeat else appended(before, text)
    else:
        unmasked = {safe: line.text for line, safe in shown}
        text = "\n".join(unmasked.get(line, line) for line in text.split("\n"))
        marked = [Line(line.text, not line.is_users and not _is_in(seen, safe)) for line, safe in shown]
        whole = with_passages(text, passages_in(marked))
        text, unseen = whole, UNSEEN_STAY * (whole != text)
    _check_length(book, text)
    if text != before:
        own = visible.own.session if visible.own else None
        book.add(
            Note(name=asked.name, text=text, origin=own.name if own else "", providers=own.providers if own else [])
        )
    users = USERS_STAY * (with_passages(text, history.user_lines()) != text)
    return f"{SAVED_TO_PROJECT} {asked.name!r} ({len(text)} characters).{users}{unseen}"


def _is_in(seen: str, line: str | None) -> bool:
    """Whether a text holds a line, as it is or as a call's arguments spell it."""
    if line is None:
        return False
    spellings = (line, json.dumps(line)[1:-1], json.dumps(line, ensure_ascii=False)[1:-1])
    return not line.strip() or any(spelling in seen for spelling in spellings)


def _check(asked: Arguments) -> None:
    if asked.op not in (operations := (*WRITES, *LOOKS)):
        raise BadCallError(f"op must be one of: {', '.join(operations)}.")
    asked.name = printable(asked.name) or "notes"


def _check_length(book: Notebook, text: str) -> None:
    try:
        check_length(book, text)
    except TooLongError as too_long:
        raise BadCallError(str(too_long)) from None


def _text(asked: Arguments) -> str:
    if asked.text is None:
        raise BadCallError(f"op={asked.op} needs text. Nothing was changed.")
    return typed_text(asked.text)


def _read(asked: Arguments, notes: Mapping[str, str], tokens: int) -> str:
    if asked.name not in notes:
        return f"There is no note {asked.name!r}.\n{_list(asked, notes, tokens)}"
    return page(notes[asked.name], asked.offset, tokens, f"op=read scope={asked.scope} name={asked.name}")


def _search(asked: Arguments, notes: Mapping[str, str], tokens: int) -> str:
    if not (words := asked.query.casefold().split()):
        raise BadCallError("op=search needs a query.")
    lines = [f"{name}:{n}: {line}" for name, text in notes.items() for n, line in enumerate(text.splitlines(), 1)]
    matches = {line: sum(word in line.partition(": ")[2].casefold() for word in words) for line in lines}
    found = "\n".join(sorted(filter(matches.get, matches), key=lambda line: -matches[line]))
    return page(found or "No line of the notes matches.", asked.offset, tokens, f"op=search scope={asked.scope}")


def _list(asked: Arguments, notes: Mapping[str, str], tokens: int) -> str:
    listed = "\n".join(f"{name}: {len(text)} characters" for name, text in notes.items())
    return page(listed or "No notes are written yet.", 0, tokens, "op=list")


WRITES = ("write", "append")
LOOKS = {"read": _read, "search": _search, "list": _list}
