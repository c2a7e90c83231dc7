"""`ctx_notes`: what the model writes down for its later windows, and for the project's later sessions."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from engine.archive.compression import printable
from engine.context.notes import appended, history_of, with_lines
from engine.operations.notes import add_models_version
from engine.operations.project_notes import Project, TooLongError, write_as_model
from engine.tools.base import BadCallError, ToolContext, page, parsed
from engine.tools.scope import RecallScope, Scope

MAX_NOTE_CHARS = 200_000


class Arguments(Struct):
    op: str = ""
    text: str | None = None
    query: str = ""
    name: Annotated[str, Meta(max_length=100)] = "notes"
    offset: Annotated[int, Meta(ge=0)] = 0
    scope: Scope = "session"


def ctx_notes(context: ToolContext, arguments: str) -> str:
    asked = parsed(arguments, Arguments)
    session, tokens = context.tree.session, context.budget.tool_output_tokens
    if asked.scope == "project":
        return in_project(RecallScope(session.user_id, session.project), asked, tokens)
    _check(asked)
    notes = {note.name: note.text for note in context.tree.index.notes_on(context.tree.index.lineage(context.at))}
    return _write(context, asked, notes) if asked.op in WRITES else LOOKS[asked.op](asked, notes, tokens)


def _write(context: ToolContext, asked: Arguments, notes: Mapping[str, str]) -> str:
    before = notes.get(asked.name, "") if asked.op == "append" else ""
    text = appended(before, _text(asked))
    if len(text) > MAX_NOTE_CHARS:
        raise BadCallError(f"A note holds {MAX_NOTE_CHARS} characters. Write a shorter one, or use another name.")
    add_models_version(context.tree, asked.name, text, context.at)
    left_out = with_lines(text, history_of(asked.name, context.tree.index.notes).user_lines()) != text
    stay = " The lines that the user wrote in it stay, at its end." if left_out else ""
    return f"Saved {asked.name!r} ({len(text)} characters).{stay}"


def in_project(visible: RecallScope, asked: Arguments, tokens: int) -> str:
    """Run one operation on the notes of the caller's project."""
    _check(asked)
    visible.need_project()
    project = Project(visible.user_id, visible.project)
    if asked.op in LOOKS:
        answer = LOOKS[asked.op](asked, dict(project.notes.values_list("name", "text")), tokens)
        pins = [f"Pinned by the user: {pin.text}" for pin in project.pins] if asked.op == "list" else []
        return "\n".join([answer, *pins])
    text = _text(asked)
    try:
        note = write_as_model(project, asked.name, text, append=asked.op == "append")
    except TooLongError as too_long:
        raise BadCallError(str(too_long)) from None
    stay = " The lines that the user wrote in it stay." if note.user_lines and asked.op == "write" else ""
    return f"Saved the project's {asked.name!r} ({len(note.text)} characters).{stay}"


def _check(asked: Arguments) -> None:
    if asked.op not in (operations := (*WRITES, *LOOKS)):
        raise BadCallError(f"op must be one of: {', '.join(operations)}.")
    asked.name = printable(asked.name)


def _text(asked: Arguments) -> str:
    if asked.text is None:
        raise BadCallError(f"op={asked.op} needs text. Nothing was changed.")
    return asked.text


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
