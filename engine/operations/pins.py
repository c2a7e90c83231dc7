"""Pins: a person's texts that are in every window of a session, or of all the sessions of a project."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from engine.archive import notes
from engine.archive.models import Note
from engine.archive.notes import Notebook, Scope
from engine.archive.tree import Tree
from engine.context.notes import PINS
from engine.context.tokens import count
from engine.operations import receipts, refusals
from engine.operations.notes import typed_text
from engine.operations.outcome import Outcome

PINS_RATIO = 0.1  # of the window, for all of a session's pins together
MAX_PROJECT_CHARS = 4_000  # for all of a project's, whose sessions' windows differ
LISTED_CHARS = 200


def pin(scope: Scope, text: str) -> Outcome:
    return notes.transact(scope, lambda book: pin_in(book, text))


def unpin(scope: Scope, text: str) -> None:
    """Remove a pin by its text, since the numbers may have moved since a page showed them."""

    def remove(book: Notebook) -> None:
        if (pinned := typed_text(text)) in book.pins:
            book.commit(version_with([each for each in book.pins if each != pinned]))

    notes.transact(scope, remove)


def pin_in(book: Notebook, text: str) -> Outcome:
    """Add a pin. The same text twice is one pin, so a command that is sent again does no harm."""
    if not (text := typed_text(text).strip()):
        return _refused(book, _("Nothing pinned"), _("Say what to keep: /turnleaf pin TEXT"))
    pins = list(dict.fromkeys([*book.pins, text]))
    if excess := _excess(book, pins):
        return _refused(book, _("Nothing pinned"), excess)
    if text not in book.pins:
        book.commit(version_with(pins))
    session = book.of.session if isinstance(book.of, Tree) else None
    held_back = refusals.held_back(session) if session and refusals.holds_back_pins(session) else ""
    headline = _("Pinned as #%d") if held_back else _("Pinned as #%d · the model sees it in every window")
    return _outcome(book, True, receipts.success(headline % (pins.index(text) + 1), held_back, listed(pins)))


def unpin_in(book: Notebook, number: str) -> Outcome:
    """Remove a pin by its number, as it was typed. The later ones move up."""
    numbered = {str(n): text for n, text in enumerate(book.pins, 1)}
    if numbered.pop(number := number.strip().removeprefix("#"), None) is None:
        return _refused(book, _("Nothing unpinned"), _("Give a pin's number: /turnleaf unpin N") if numbered else "")
    book.commit(version_with(list(numbered.values())))
    return _outcome(book, True, receipts.success(_("Pin #%s removed") % number, listed(book.pins)))


def version_with(pins: Sequence[str], origin: str = "") -> Note:
    return Note(name=PINS, text="\n".join(pins), place=0, by_model=False, user_lines=list(pins), origin=origin)


def listed(pins: Sequence[str]) -> str:
    """List pins with their numbers, one to a line."""
    texts = (" ".join(text.split()) for text in pins)
    lines = [f"{n}. {text[:LISTED_CHARS]}{'…' * (len(text) > LISTED_CHARS)}" for n, text in enumerate(texts, 1)]
    return "\n".join([_("Pins:"), *lines]) if lines else _("Nothing is pinned.")


def _excess(book: Notebook, pins: Sequence[str]) -> str:
    """Say by how much these pins are too long. Empty if they fit."""
    if isinstance(book.of, Tree):
        size, room = sum(map(count, pins)), int(book.of.session.window_tokens * PINS_RATIO)
        advice = _("The pins would take %(size)d tokens, and may take %(room)d. Shorten this one, or unpin another.")
    else:
        size, room = sum(map(len, pins)), MAX_PROJECT_CHARS
        advice = _("The pins would take %(size)d characters, and may take %(room)d. Shorten this one, or unpin one.")
    return advice % {"size": size, "room": room} if 0 < room < size else ""


def _refused(book: Notebook, headline: str, advice: str) -> Outcome:
    return _outcome(book, False, receipts.failure(headline, advice, listed(book.pins)))


def _outcome(book: Notebook, ok: bool, receipt: str) -> Outcome:
    return Outcome(ok, receipt, book.of.session.window_no if isinstance(book.of, Tree) else 0)
