"""The work itself: what was written into each file, and what was committed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from engine.context.anchor.abridging import as_code, as_document, from_the_start
from engine.context.anchor.actions import COMMIT_NAME, Action
from engine.context.anchor.definitions import OUTLINE, USES, is_definition, line_rank, local_imports
from engine.context.anchor.edits import Edit
from engine.context.anchor.files import File
from engine.context.anchor.record import Record
from engine.context.anchor.room import Quotation
from engine.context.anchor.shell import Touch
from engine.context.events import Event

_MAX_QUOTED = 32  # files; the others are only named
_MAX_EDITS, _MAX_LINES, _MAX_LINE = 40, 2500, 2000  # of one file
_NEWEST_EDITS = 2
_MAX_OUTLINE, _MAX_IMPORTS = 3000, 25
_MAX_COMMITS, _MAX_FOLDERS = 30, 40
_SAYS_NOTHING = re.compile(r"[\W_]*(?:end|else|fi|done|esac|try|pass|break|return|do|</\w+>)?[\W_]*")
_TRAILER = re.compile(r"^(?:[\w-]+-[Bb]y: .*|\W*Generated with .*)$", re.M)
_LISTS = {Touch.CHANGED: ("Also changed", 2), Touch.REMOVED: ("Removed or moved away", 0.5), Touch.READ: ("Read", 1)}


def changes(record: Record, briefs: Collection[str]) -> tuple[list[Quotation], list[Quotation]]:
    """Quote what was added to the files changed last, and list the other files by name. Briefs are quoted elsewhere."""
    quoted: list[Quotation] = []
    listed = []
    pending = {file.path for file in uncommitted(record)}
    for file in record.files:
        quotable = file.touch is Touch.CHANGED and file.path not in briefs and len(quoted) < _MAX_QUOTED
        if quotable and (change := _change(record, file, file.path in pending)):
            quoted.append(change)
        else:
            listed.append(file)
    return quoted, list(_lists(record, listed))


def commits(record: Record) -> Iterator[Quotation]:
    """Quote the messages of the latest commits, in which the model summed its work up itself."""
    made = (action for action in record.past if action.made_a_commit)
    for rank, action in enumerate(islice(made, _MAX_COMMITS)):
        message = next(command.message for command in action.intent.commands if command.commits)
        name = COMMIT_NAME.search(action.output[:4000])
        lead = f"[{action.call.seq}] Committed{' ' + record.quote.line(name[0], 100) if name else ''}: "
        text = re.sub(r"\n\s+", "\n", _TRAILER.sub("", message)).strip()
        yield Quotation(action.call.seq, lead, text, 3 / (3 + rank), 70, 800, from_the_start)


def last_commit(record: Record) -> Action | None:
    return next((action for action in record.actions if action.made_a_commit), None)


def uncommitted(record: Record) -> list[File]:
    """List the files that were changed after the last commit."""
    since = commit.call.seq if (commit := last_commit(record)) else 0
    return [file for file in record.files if file.touch is Touch.CHANGED and file.event.seq > since]


def _change(record: Record, file: File, is_pending: bool) -> Quotation | None:
    """Ask room for a file's outline, and for more of its lines the more likely the model is still to be at it."""
    edits = list(islice(file.edits(), _MAX_EDITS))[::-1]
    if not (lines := _written(file, edits)):
        return None
    seq, freshness = file.event.seq, record.given.freshness(file.event)
    outline = 0 if file.is_document else sum(len(line) + 3 for line in lines if line_rank(line) <= OUTLINE)
    most = min(outline, _MAX_OUTLINE) + 300 + int((2500 if is_pending else 700) * freshness**3)
    weight = freshness * (1.5 if is_pending else 1) * (most / 1000) ** 0.5
    newest = {line for _, edit in edits[-_NEWEST_EDITS:] if not edit.whole for line in _lines(edit.new)}
    ranking = as_document if file.is_document else partial(as_code, newest=newest)
    lead = f"[{seq}] {record.line(file.path, 200)}:\n"
    return Quotation(seq, lead, "\n".join(lines), weight, 60, most, ranking, "  ", marked=file.is_document)


def _written(file: File, edits: Sequence[tuple[Event, Edit]]) -> list[str]:
    """Replay edits on as much of a file as they show, and list the lines that are the model's and still there."""
    text = ""
    theirs: set[str] = set()
    for call, edit in edits:
        if edit.whole:
            text, theirs = edit.new, set(_lines(file.read_before(call)))
        elif edit.old and edit.old in text:
            text = text.replace(edit.old, edit.new, 1)
        else:
            old = set(_lines(edit.old))
            own = old.intersection(map(str.strip, text.split("\n")))
            theirs |= old - own
            if removed := own.difference(_lines(edit.new)):
                text = "\n".join(line for line in text.split("\n") if line.strip() not in removed)
            text += f"\n{edit.new}"
    lines = _lines(text)
    imports = {line: paths for line in lines if "./" in line and (paths := local_imports(line))}
    used = dict.fromkeys(path for paths in imports.values() for path in paths)
    added = dict.fromkeys(_changed(theirs, lines))
    said = [line for line in added if not _SAYS_NOTHING.fullmatch(line) and line not in imports]
    return [f"{USES}{', '.join(islice(used, _MAX_IMPORTS))})"] * bool(used) + said


def _changed(old: Collection[str], new: Iterable[str]) -> Iterator[str]:
    """Yield the lines that are not old, each run of them after the definition that it falls under."""
    context = ""
    for line in new:
        if line in old:
            context = line if is_definition(line) else context
            continue
        if context and line_rank(line) > OUTLINE:
            yield context
        context = ""
        yield line


def _lines(text: str) -> list[str]:
    """Split code into lines without their indentation. A very long one is data."""
    lines = (line.strip() for line in text.split("\n", _MAX_LINES)[:_MAX_LINES])
    return [line for line in lines if 0 < len(line) < _MAX_LINE]


def _lists(record: Record, files: Iterable[File]) -> Iterator[Quotation]:
    folders: dict[Touch, defaultdict[str, list[str]]] = {touch: defaultdict(list) for touch in _LISTS}
    for file in files:
        folders[file.touch][record.shortened(posixpath.join(posixpath.dirname(file.path), ""))].append(file.name)
    for n, (touch, (title, weight)) in enumerate(_LISTS.items()):
        rows = (f"{folder}{_braced(names)}" for folder, names in islice(folders[touch].items(), _MAX_FOLDERS))
        if text := "\n".join(rows):
            order = record.given.cut + n
            yield Quotation(order, f"{title}:\n", text, weight, 60, 2500, from_the_start, "  ")


def _braced(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{{{', '.join(names[:30])}}}"
