"""Writing pins and notes for the model, whether they open a window or come as news within one.

A person's words stand as they were typed. A model's are marked line by line, so that none can pass for a person's.
"""

from collections.abc import Sequence

from msgspec import Struct

from engine.context.budget import Budget
from engine.context.events import Note
from engine.context.notes import PINS, Version, by_the_model, histories, pins_in
from engine.context.reminders import NOTICE_MARK
from engine.context.tokens import count, fitting

PROJECT_TOPIC, USER_TOPIC = "project", "user:"  # of the events that tell the model. The latter ends in a revision
MAX_PROJECT_TOKENS, PROJECT_RATIO = 3000, 0.05  # for a project's notes. The latter is of the window
MAX_USERS_TOKENS, USERS_RATIO = 6000, 0.06  # likewise for a person's lines in a session's notes
MODELS_MARGIN = "> "


class ProjectMemory(Struct, frozen=True):
    """What a project holds for one of its sessions."""

    pins: Sequence[str] = ()
    notes: Sequence[Note] = ()
    has_other_sessions: bool = False


def is_memory(topic: str) -> bool:
    return topic == PROJECT_TOPIC or topic.startswith(USER_TOPIC)


def revision_of(versions: Sequence[Version]) -> int:
    """Count a person's changes to a session's notes and pins."""
    return sum(not version.by_model for version in versions)


def notice(parts: Sequence[str]) -> str:
    return f"{NOTICE_MARK} " + "\n\n".join(parts) if parts else ""


def of_session(versions: Sequence[Version], budget: Budget, tool: str, *, since: int | None = None) -> list[str]:
    """State a session's pins, and a person's lines in its notes. `since` is the revision that the model was told of."""
    changed = dict.fromkeys(each.name for each in [each for each in versions if not each.by_model][since or 0 :])
    parts, is_news = [], since is not None
    if PINS in changed and (pins := pins_in(versions)):
        others = ", and no earlier pin of it does" if since else ""
        heading = f"The user has pinned this for this session. It applies from now on{others}:"
        parts.append("\n".join([heading, *(f"{number}. {pin}" for number, pin in enumerate(pins, 1))]))
    elif PINS in changed and since:
        parts.append("The user has removed all pins of this session. They do not apply any more.")
    notes = {name: history.user_lines() for name, history in histories(versions).items() if name in changed}
    if is_news:
        whole = f" {tool} has it as it is now." if tool else ""
        parts += [
            f"The user has edited the note {_named(name)}.{whole}{'' if lines else ' No line of it is theirs.'}"
            for name, lines in notes.items()
        ]
    theirs = [(f"The user's lines in the note {_named(name)}", "\n".join(lines)) for name, lines in notes.items()]
    return parts + _fitted(theirs, min(MAX_USERS_TOKENS, budget.share(USERS_RATIO)), tool)


def of_project(project: ProjectMemory, budget: Budget, notes_tool: str, history_tool: str) -> list[str]:
    """State a project's pins and notes. What a person wrote gets the room first."""
    heading = "The user has pinned this for every session of this project:"
    pins = ["\n".join([heading, *(f"- {pin}" for pin in project.pins)])] if project.pins else []
    theirs = [
        (f"The user's lines in the project's note {_named(note.name)}", "\n".join(note.user_lines))
        for note in sorted(project.notes, key=lambda note: sum(map(len, note.user_lines)))
    ]
    models = [
        (f"The project's note {_named(note.name)}, which a model wrote, and not the user", _marked(note.text))
        for note in sorted(by_the_model(project.notes), key=lambda note: len(note.text))
    ]
    room = min(MAX_PROJECT_TOKENS, budget.share(PROJECT_RATIO))
    notes = _fitted([*theirs, *models], room, notes_tool and f"{notes_tool} with scope=project")
    others = f"This project has other sessions. {history_tool} with scope=project searches them."
    return [*pins, *notes, *([others] if project.has_other_sessions and history_tool else [])]


def _fitted(texts: Sequence[tuple[str, str]], tokens: int, tool: str) -> list[str]:
    """Give texts under their headings, in so many tokens, and say where the rest is."""
    parts, is_cut = [], False
    for heading, text in (each for each in texts if each[1]):
        room = tokens - count(heading)
        shown = "" if room < 1 else text if count(text) <= room else fitting(text, room)
        if shown:
            parts.append(f"{heading}:\n{shown.rstrip()}{' […]' * (shown != text)}")
        tokens, is_cut = room - count(shown), is_cut or shown != text
    return [*parts, f"These notes go on. {tool} has all of them."] if is_cut and tool else parts


def _marked(text: str) -> str:
    return "\n".join(MODELS_MARGIN + line for line in text.strip("\n").splitlines())


def _named(name: str) -> str:
    return f"“{' '.join(name.replace('”', '').split())}”"
