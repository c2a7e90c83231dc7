"""Opening each window with its project's pins and notes.

They are archived as one event, like a reminder. So they stay as they were for the rest of the window (law 3).
"""

from collections.abc import Sequence

from django.db import DatabaseError

from engine.archive import incidents, projects
from engine.archive.models import ProjectNote
from engine.context.events import Block, Kind, Label, Role, Tag
from engine.context.notes import without_lines
from engine.context.tokens import count, fitting
from engine.operations.project_notes import Project
from engine.step.state import StepState, View
from engine.tools import specs
from engine.wire.arranging import takes_reminder

TOPIC = "project"
MARK = "[smart-compact project]"
MAX_NOTES_TOKENS, NOTES_RATIO = 3000, 0.05  # the latter of the window


def add(state: StepState, view: View) -> View:
    """Append the project's opening if this window lacks one and the project has anything to say."""
    session = state.tree.session
    if not session.project or not state.incoming.options.memory.projects or TOPIC in view.rendering.total.topics:
        return view
    if state.traits.refuses_reminders or state.adjustments.as_it_came or not _is_due(state, view):
        return view
    if not takes_reminder(state.incoming.request.protocol, state.path):
        return view
    try:
        text = _wording(state, view)
    except DatabaseError as error:
        incidents.fault("Reading the project's notes", error, session)
        return view
    if text and view.used_tokens + view.budget.scaled(count(text)) >= view.budget.window:
        return view  # it must never cause an overflow, and the next window has room
    state.tree.cache.project_read_for = view.window.number
    if not text:
        return view
    state.append(Block(Role.USER, Kind.TEXT, text), Label(Tag.REMINDER, TOPIC))
    return state.render()


def _is_due(state: StepState, view: View) -> bool:
    """Whether this is the window's first request, or the first of it that could take the opening."""
    tree, window = state.tree, view.window
    if window.number > 1 and tree.cache.project_read_for != window.number:
        return True
    if not tree.unsaved_events:  # a retry must go as it went before
        return False
    said = (event for event in reversed(state.path) if event.block.role is Role.ASSISTANT)
    reply = next((event for event in said if event.tag is not Tag.COMMAND), None)
    return reply is None or reply.seq <= window.at or tree.unsaved_events == len(tree.events)


def _wording(state: StepState, view: View) -> str:
    session = state.tree.session
    project = Project(session.user_id, session.project)
    history, notes_tool = view.injected.name_of(specs.HISTORY), view.injected.name_of(specs.NOTES)
    parts = []
    if pins := [f"- {pin.text}" for pin in project.pins]:
        parts.append("\n".join(["The user has pinned this for every session of this project:", *pins]))
    if notes := list(project.notes.order_by("-updated")):
        parts += _of_notes(notes, min(MAX_NOTES_TOKENS, view.budget.share(NOTES_RATIO)), notes_tool)
    earlier = projects.sessions_in(session.user_id, session.project).filter(parent_name="")
    if history and earlier.exclude(name__in=[session.name, session.parent_name]).exists():
        parts.append(f"This project has other sessions. {history} with scope=project searches them.")
    return f"{MARK} " + "\n\n".join(parts) if parts else ""


def _of_notes(notes: Sequence[ProjectNote], tokens: int, tool: str) -> list[str]:
    """Quote the notes in so many tokens. What a person wrote gets the room first, and short notes before long ones."""
    users = [(f"The user's lines in the project note “{note.name}”", "\n".join(note.user_lines)) for note in notes]
    models = [
        (f"Project note “{note.name}”, from earlier work", without_lines(note.text, note.user_lines)) for note in notes
    ]
    parts, is_cut = [], False
    for title, text in [*sorted(users, key=lambda part: len(part[1])), *sorted(models, key=lambda part: len(part[1]))]:
        if not text.strip():
            continue
        room = tokens - count(title)
        shown = "" if room < 1 else text if count(text) <= room else fitting(text, room)
        if shown:
            parts.append(f"{title}:\n{shown.rstrip()}{' […]' * (shown != text)}")
        tokens, is_cut = room - count(shown), is_cut or shown != text
    return (
        [*parts, f"The project's notes go on. {tool} with scope=project has all of them."] if is_cut and tool else parts
    )
