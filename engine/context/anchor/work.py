"""The work itself: what the model's edits put into each file, and the commits that git reported."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from textwrap import dedent

from engine.context.anchor.abridging import from_the_start
from engine.context.anchor.actions import Action
from engine.context.anchor.definitions import defined_name, is_constant
from engine.context.anchor.edits import replayed
from engine.context.anchor.files import File
from engine.context.anchor.record import Record
from engine.context.anchor.room import INDENT, Quotation
from engine.context.anchor.shell import Touch

_MAX_QUOTED = 24  # files; the others are only named
_MAX_EDITS, _MAX_LINES, _MAX_LINE = 40, 1500, 400  # of one file
_IN_HAND = 3  # of so many files that are not committed yet, the newest edits are quoted at length
_NEWEST_EDITS = 4
_SMALL_EDIT, _EDIT_IN_HAND = 300, 1000  # characters
_MAX_COMMITS, _MAX_FOLDERS = 30, 40
_LOCAL_IMPORT = re.compile(r"""(?:from|import|require)[ (]+["'](\.\.?/[\w./@-]{1,200})["']""")
_COMMIT = re.compile(r"^(\[[^\]\n]{1,120} [0-9a-f]{7,40}\]) (.+)$", re.M)  # as git reports one
_MESSAGE_ENDS = re.compile(r"""\n(?:[A-Z]{3,9}\s*$|[\w-]+-[Bb]y: |\W*Generated with )|["'](?: *$| &&| -|;| 2>)""", re.M)
_LISTS = {Touch.CHANGED: ("Also in your edits", 2), Touch.READ: ("In your reads", 1)}


def commits(record: Record) -> list[tuple[Action, Quotation]]:
    """Quote the latest commits that git itself reported, each with the rest of the message that the model typed."""
    runs = (action for action in record.past if any("commit" in command.words[:6] for command in action.commands))
    made = ((action, found) for action in runs for found in _COMMIT.finditer(action.output[-20_000:]))
    quoted = []
    for rank, (action, found) in enumerate(islice(made, _MAX_COMMITS)):
        body = action.script.partition(found[2])[2]
        end = _MESSAGE_ENDS.search(body)
        lead = f"[{action.seq}] Committed {record.quote.line(found[1], 140)}: "
        text = found[2] + body[: end.start() if end else 0]
        most = 800 if rank < 3 else 100
        quoted.append((action, Quotation(action.seq, lead, text, 3 / (3 + rank), 80, most, from_the_start, INDENT)))
    return quoted


def changes(record: Record, briefs: Collection[str], committed: int) -> tuple[list[Quotation], list[Quotation]]:
    """Quote what was added to the files changed last, and list the others by name. `committed` is the last commit."""
    quoted: list[Quotation] = []
    listed = []
    for file in record.files:
        quotable = file.touch is Touch.CHANGED and not file.is_document and len(quoted) < _MAX_QUOTED
        in_hand = file.event.seq > committed and len(quoted) < _IN_HAND
        if quotable and (change := _change(record, file, in_hand=in_hand)):
            quoted.append(change)
        elif file.path not in briefs:
            listed.append(file)
    return quoted, list(_lists(record, listed))


def _change(record: Record, file: File, *, in_hand: bool) -> Quotation | None:
    """Quote the names and constants that a file's edits hold, and then those of the newest edits that are short."""
    if not (edits := list(islice(file.edits(), _MAX_EDITS))):
        return None
    text = replayed("", (edit for _, edit in reversed(edits)))
    lines = [line.strip() for line in text.split("\n", _MAX_LINES)[:_MAX_LINES] if len(line) < _MAX_LINE]
    longest = _EDIT_IN_HAND if in_hand else _SMALL_EDIT
    added = (edit.added for _, edit in edits[:_NEWEST_EDITS])
    excerpts = "\n…\n".join(dedent(each) for each in added if 0 < len(each.strip()) < longest and each in text)
    read = "".join(each.output for each, touch in file.touches if touch is Touch.READ and each.seq < edits[-1][0].seq)
    names = sorted(dict.fromkeys(filter(None, map(defined_name, lines))), key=read.__contains__)  # new ones first
    constants = dict.fromkeys(line for line in lines if is_constant(line) and line not in excerpts and line not in read)
    listed = "" if all(name in excerpts for name in names) else ", ".join(names)
    outline = "; ".join(filter(None, (listed, *islice(constants, 8))))
    imports = ", ".join(dict.fromkeys(path for path in _LOCAL_IMPORT.findall(text) if path not in excerpts))
    if not (text := "\n".join(filter(None, (outline, excerpts, imports and f"(imports {imports})")))):
        return None
    seq, most = edits[0][0].seq, len(outline) + len(imports) + longest * (1 + in_hand)
    size = min(most, 200 + len(text) - len(imports))
    weight = record.given.freshness(file.event) * (1 + in_hand) * (size / 500) ** 0.5
    return Quotation(seq, f"[{seq}] {record.path(file.path)}: ", text, weight, 80, most, from_the_start, INDENT)


def _lists(record: Record, files: Iterable[File]) -> Iterator[Quotation]:
    folders: defaultdict[Touch, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        folders[file.touch][record.shortened(posixpath.join(posixpath.dirname(file.path), ""))].append(file.name)
    for n, (touch, (title, weight)) in enumerate(_LISTS.items()):
        rows = (f"{folder}{_braced(names)}" for folder, names in islice(folders[touch].items(), _MAX_FOLDERS))
        if text := "\n".join(rows):
            yield Quotation(record.given.cut + n, f"{title}: ", text, weight, 60, 2000, from_the_start, INDENT)


def _braced(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{{{', '.join(names[:30])}}}"
