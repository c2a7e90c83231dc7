"""`ctx_notes`: what the model writes down for its later windows."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from engine.archive.compression import printable
from engine.context.notes import appended, history_of, with_lines
from engine.operations.notes import add_models_version
from engine.tools.arguments import BadCallError, page, parsed
from engine.tools.context import ToolContext

MAX_NOTE_CHARS = 200_000


class Arguments(Struct):
    op: str = ""
    text: str | None = None
    query: str = ""
    name: Annotated[str, Meta(max_length=100)] = "notes"
    offset: Annotated[int, Meta(ge=0)] = 0


def ctx_notes(context: ToolContext, arguments: str) -> str:
    asked = parsed(arguments, Arguments)
    if asked.op not in OPERATIONS:
        raise BadCallError(f"op must be one of: {', '.join(OPERATIONS)}.")
    asked.name = printable(asked.name)
    notes = {note.name: note.text for note in context.tree.index.notes_on(context.tree.index.lineage(context.at))}
    return OPERATIONS[asked.op](context, asked, notes)


def _write(context: ToolContext, asked: Arguments, notes: Mapping[str, str]) -> str:
    if asked.text is None:
        raise BadCallError(f"op={asked.op} needs text. Nothing was changed.")
    before = notes.get(asked.name, "") if asked.op == "append" else ""
    text = appended(before, asked.text)
    if len(text) > MAX_NOTE_CHARS:
        raise BadCallError(f"A note holds {MAX_NOTE_CHARS} characters. Write a shorter one, or use another name.")
    add_models_version(context.tree, asked.name, text, context.at)
    left_out = with_lines(text, history_of(asked.name, context.tree.index.notes).user_lines()) != text
    stay = " The lines that the user wrote in it stay, at its end." if left_out else ""
    return f"Saved {asked.name!r} ({len(text)} characters).{stay}"


def _read(context: ToolContext, asked: Arguments, notes: Mapping[str, str]) -> str:
    if asked.name not in notes:
        return f"There is no note {asked.name!r}.\n{_list(context, asked, notes)}"
    return page(notes[asked.name], asked.offset, context.budget.tool_output_tokens, f"op=read name={asked.name}")


def _search(context: ToolContext, asked: Arguments, notes: Mapping[str, str]) -> str:
    if not (words := asked.query.casefold().split()):
        raise BadCallError("op=search needs a query.")
    lines = [f"{name}:{n}: {line}" for name, text in notes.items() for n, line in enumerate(text.splitlines(), 1)]
    matches = {line: sum(word in line.partition(": ")[2].casefold() for word in words) for line in lines}
    found = "\n".join(sorted(filter(matches.get, matches), key=lambda line: -matches[line]))
    return page(found or "No line of the notes matches.", asked.offset, context.budget.tool_output_tokens, "op=search")


def _list(context: ToolContext, asked: Arguments, notes: Mapping[str, str]) -> str:
    listed = "\n".join(f"{name}: {len(text)} characters" for name, text in notes.items())
    return page(listed or "No notes are written yet.", 0, context.budget.tool_output_tokens, "op=list")


OPERATIONS = {"write": _write, "append": _write, "read": _read, "search": _search, "list": _list}
