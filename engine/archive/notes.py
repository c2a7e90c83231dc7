"""Storing a note's versions as it grows: each row holds only what differs from the row before."""

from collections.abc import Iterable, Iterator

from engine.archive.models import Note
from engine.archive.tree import Tree
from engine.context.notes import history_of


def store(tree: Tree, row: Note) -> None:
    """Queue a row that holds its whole text, less the start that it shares with the note's last version."""
    row.session = tree.session
    row.shared = history_of(row.name, tree.index.notes).shared_with(row.text)
    row.text = row.text[row.shared :]
    tree.attach(row)


def whole(rows: Iterable[Note]) -> Iterator[Note]:
    """Give each row its whole text. The rows are all of one session's, or of one of its notes, oldest first."""
    texts: dict[str, str] = {}
    for row in rows:
        row.text = texts[row.name] = texts.get(row.name, "")[: row.shared] + row.text
        row.shared = 0
        yield row
