"""Pins: a person's texts that are in every window of a session, whichever way its conversation goes."""

from django.utils.translation import gettext as _

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context.tokens import count
from engine.operations import receipts, refusals
from engine.operations.notes import typed_text
from engine.operations.outcome import Outcome, or_unwritable

PINS_RATIO = 0.1  # of the window, for all pins together
LISTED_CHARS = 200


@or_unwritable
def pin(session: Session, text: str) -> Outcome:
    return trees.transact(session, lambda tree: pin_at(tree, text))


@or_unwritable
def unpin(session: Session, number: int) -> Outcome:
    return trees.transact(session, lambda tree: unpin_at(tree, str(number)))


def pin_at(tree: Tree, text: str) -> Outcome:
    """Add a pin. The same text twice is one pin, so a command that is sent again does no harm."""
    session, text = tree.session, typed_text(text).strip()
    if not text:
        return _refused(session, _("Nothing pinned"), _("Say what to keep: /turnleaf pin TEXT"))
    pins = list(dict.fromkeys([*session.pins, text]))
    tokens, room = sum(map(count, pins)), int(session.window_tokens * PINS_RATIO)
    if room and tokens > room:
        advice = _("The pins would take %(tokens)d tokens, and may take %(room)d. Shorten this one, or unpin another.")
        return _refused(session, _("Nothing pinned"), advice % {"tokens": tokens, "room": room})
    held_back = refusals.held_back(session)
    headline = _("Pinned as #%d") if held_back else _("Pinned as #%d · the model sees it in every window")
    return _saved(tree, pins, f"{headline % (pins.index(text) + 1)}\n{held_back}".strip())


def unpin_at(tree: Tree, number: str) -> Outcome:
    """Remove a pin by its number, as it was typed. The later ones move up."""
    session = tree.session
    numbered = {str(n): text for n, text in enumerate(session.pins, 1)}
    if numbered.pop(number := number.strip().removeprefix("#"), None) is None:
        advice = _("Give a pin's number: /turnleaf unpin N") if numbered else ""
        return _refused(session, _("Nothing unpinned"), advice)
    return _saved(tree, list(numbered.values()), _("Pin #%s removed") % number)


def listed(session: Session) -> str:
    """List the pins with their numbers, one to a line."""
    texts = (" ".join(text.split()) for text in session.pins)
    lines = [f"{n}. {text[:LISTED_CHARS]}{'…' * (len(text) > LISTED_CHARS)}" for n, text in enumerate(texts, 1)]
    return "\n".join([_("Pins:"), *lines]) if lines else _("Nothing is pinned.")


def _saved(tree: Tree, pins: list[str], headline: str) -> Outcome:
    session, before = tree.session, tree.session.pins
    session.set_pins(pins)
    try:
        tree.save(touch=False)
    except BaseException:
        session.set_pins(before)
        raise
    return Outcome(True, receipts.success(headline, listed(session)), session.window_no)


def _refused(session: Session, headline: str, advice: str) -> Outcome:
    return Outcome(False, receipts.failure(headline, advice, listed(session)), session.window_no)
