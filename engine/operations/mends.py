"""Mends as a person meets them: their wording, and taking one back."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from msgspec.structs import replace

from engine.archive import mends, trees
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context.mends import Defect, Fix, Mend
from engine.operations import receipts
from engine.operations.outcome import Outcome, or_unwritable

LISTED_SEQS = 8

DEFECTS = {
    Defect.TOO_MANY_IMAGES: gettext_lazy("Too many images"),
    Defect.HEAVY_IMAGE: gettext_lazy("An image is too heavy"),
    Defect.WIDE_IMAGE: gettext_lazy("An image has too many pixels"),
    Defect.BAD_IMAGE: gettext_lazy("An image cannot be read"),
    Defect.NO_IMAGES: gettext_lazy("The model reads no images"),
    Defect.IMAGE_IN_RESULT: gettext_lazy("The model takes no image in a tool result"),
    Defect.LONG_FILE: gettext_lazy("A PDF has too many pages"),
    Defect.BAD_FILE: gettext_lazy("A file cannot be read"),
    Defect.BROKEN_PAIR: gettext_lazy("A tool call and its result are not paired"),
    Defect.BAD_CALL: gettext_lazy("A tool call has an invalid id or name"),
    Defect.BAD_ARGUMENTS: gettext_lazy("A tool call's arguments are not JSON"),
    Defect.EMPTY_TEXT: gettext_lazy("A block is empty"),
    Defect.HALF_CHARACTER: gettext_lazy("A text holds half a character"),
    Defect.LONG_FIELD: gettext_lazy("A field is too long"),
    Defect.STALE_REASONING: gettext_lazy("The provider cannot verify earlier reasoning"),
    Defect.FOREIGN_ITEM: gettext_lazy("The history holds another provider's reasoning or ids"),
    Defect.MISSING_TOOL: gettext_lazy("The history refers to a tool that has gone"),
    Defect.BAD_BLOCK: gettext_lazy("The provider refuses one block"),
}
FIXES = {
    Fix.POINTER: gettext_lazy("replaced by a pointer"),
    Fix.SHRINK: gettext_lazy("encoded anew to fit"),
    Fix.CUT: gettext_lazy("cut to head and tail"),
    Fix.DROP: gettext_lazy("left out"),
    Fix.FILL: gettext_lazy("marked as empty"),
    Fix.QUOTE: gettext_lazy("quoted as a string"),
    Fix.RENAME: gettext_lazy("renamed"),
    Fix.RESTORE: gettext_lazy("restored from the archive"),
    Fix.DETACH: gettext_lazy("written anew"),
    Fix.PAIR: gettext_lazy("given what it lacked"),
    Fix.UNLINK: gettext_lazy("sent without the reference"),
    Fix.SPELL: gettext_lazy("sent with U+FFFD for the half"),
}


def describe(mend: Mend) -> str:
    """Say in a line what was wrong, and what was done to which events."""
    fixes = dict.fromkeys(change.fix for change in mend.changes)
    done = "; ".join(f"seq {_listed(mend, fix)} {FIXES[fix]}" for fix in fixes)
    return " · ".join(filter(None, (str(DEFECTS[mend.defect]), done)))


def _listed(mend: Mend, fix: Fix) -> str:
    seqs = [str(seq) for seq in sorted({change.seq for change in mend.changes if change.fix is fix})]
    return ", ".join(seqs if len(seqs) <= LISTED_SEQS else [*seqs[: LISTED_SEQS - 1], "…", seqs[-1]])


@or_unwritable
def undo_mend(session: Session, number: int, *, preview: bool = False) -> Outcome:
    """Send a mend's blocks as they came again. If the provider still refuses them, they are mended anew."""
    return trees.transact(session, lambda tree: _undo(tree, number, preview=preview))


def _undo(tree: Tree, number: int, *, preview: bool) -> Outcome:
    session, made = tree.session, mends.mends_of(tree.session)
    mend = next((mend for mend in made if mend.number == number and not mend.undone), None)
    if mend is None:
        reason = _("This session has no mend #%d in force. Its page shows those that are.") % number
        return Outcome(False, receipts.failure(_("Nothing undone"), reason), session.window_no)
    if not preview:
        mends.store(session, (replace(each, undone=True) if each is mend else each for each in made))
        try:
            tree.save()
        except BaseException:
            mends.store(session, made)
            raise
    headline = (_("Mend #%d would be undone") if preview else _("Mend #%d undone")) % number
    advice = _("The next request goes without it. If the provider refuses that again, it is mended again.")
    return Outcome(True, receipts.success(headline, describe(mend), advice), session.window_no)
