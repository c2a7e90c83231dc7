"""Writing notes, for the model and for people. Each write adds a version."""

from engine.archive import trees
from engine.archive.compression import printable
from engine.archive.models import Note, Session
from engine.archive.tree import Tree


def write_note(session: Session, name: str, text: str) -> None:
    """Save a person's version of a note, at the session's head."""

    def write(tree: Tree) -> None:
        add_version(tree, name, text.replace("\r\n", "\n"), tree.session.head, by_model=False)  # browsers send CRLF
        tree.save(touch=False)

    trees.transact(session, write)


def add_version(tree: Tree, name: str, text: str, at: int, *, by_model: bool) -> None:
    """Add a version that holds on every path through the event `at`. The caller saves the tree."""
    tree.attach(Note(session=tree.session, name=printable(name), text=printable(text), at=at, by_model=by_model))
