"""A person's edit of the model's notes."""

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.tree import Tree


def write_note(session: Session, name: str, text: str) -> None:
    """A new version at the head. Browsers send a text box's line ends as CRLF."""

    def write(tree: Tree) -> None:
        tree.add_note(name, text.replace("\r\n", "\n"), tree.session.head, by_model=False)
        tree.save(touch=False)

    trees.transact(session, write)
