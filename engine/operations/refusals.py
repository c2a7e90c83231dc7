"""The errors that providers have answered a session with, and what `/rescue` can do about the last one."""

from datetime import timedelta
from itertools import takewhile

from django.conf import settings
from django.db import DatabaseError
from django.utils import timezone
from django.utils.translation import gettext as _

from engine.archive import mends
from engine.archive.compression import printable
from engine.archive.models import ErrorRecord, Session
from engine.archive.traits import traits_of
from engine.archive.tree import Tree
from engine.context.errors import Fault, ProviderError, message_of, read_error
from engine.context.events import Role, Tag
from engine.context.mends import Defect, Mend
from engine.context.options import RescueOptions
from engine.context.redaction import redact
from engine.context.remedies import Remedy, candidates
from engine.context.snapshot import Snapshot
from engine.operations import meter, receipts
from engine.operations.mends import DEFECTS, describe
from engine.operations.outcome import Outcome
from engine.wire.mending import RefusedRequest, find

MAX_ERROR_CHARS = 4000
QUOTED_CHARS = 300
NEWEST_IN_VAIN = 25
IN_VAIN_FOR = timedelta(minutes=10)  # after which a request that nothing helped is looked into again


def stored_error(error: str) -> str:
    """Shorten a provider's error for the archive, and redact it, since it may quote a key."""
    return printable(redact(error[: MAX_ERROR_CHARS * 4])[0])[:MAX_ERROR_CHARS]


def row(tree: Tree, at: int, model: str, error: str, status: int | None) -> ErrorRecord:
    window = tree.index.window_at(at).number
    return ErrorRecord(
        session=tree.session, at=at, window=window, model=model, status=status, error=stored_error(error)
    )


def was_searched_in_vain(tree: Tree, at: int, model: str, error: ProviderError) -> bool:
    """Whether every remedy has just failed for this very request, so that the agent's retry need not try them again."""
    if error.is_about_size:  # the ladder keeps its own account, and a retry may get further down it
        return False
    recent = tree.session.refusals.filter(at=at, model=model, created__gt=timezone.now() - IN_VAIN_FOR)
    failed = recent.filter(window=tree.index.window_at(at).number, outcome=ErrorRecord.Outcome.FAILED)
    try:
        earlier = [read_error(row.error, row.status) for row in failed.order_by("-id")[:NEWEST_IN_VAIN]]
    except DatabaseError:
        return False
    if not earlier or earlier[0].fault is Fault.SERVICE:  # that one cut the search short
        return False
    return any((each.defects, each.thinking_rules) == (error.defects, error.thinking_rules) for each in earlier)


def holds_back_pins(session: Session) -> bool:
    return bool(traits_of(session).refused_window)


def held_back(session: Session) -> str:
    """Say what Turnleaf leaves out of a session's requests because of refusals. Empty if nothing."""
    traits = traits_of(session)
    if traits.refused_window:
        what = _("its window, pins, reminders and tools, and sends the agent's own request while that fits the budget")
    elif traits.refuses_tools or traits.refuses_added_tools:
        what = _("its tools and reminders")
    elif traits.refuses_reminders:
        what = _("its reminders")
    elif traits.refuses_briefing:
        what = _("the briefing on its tools")
    elif session.upstream and not session.notes_tool and not _has_room_for_tools(session):
        return _("⚠️ The agent's system prompt and tools leave no room for Turnleaf's tools, so it holds them back.")
    else:
        return ""
    return _("⚠️ After refusals by the provider, Turnleaf holds back %s. It will try again before long.") % what


def _has_room_for_tools(session: Session) -> bool:
    return meter.last_budget(session, settings.OPTIONS).has_room_for_tools(session.system_tokens + session.tools_tokens)


def standing(tree: Tree, snapshot: Snapshot) -> ErrorRecord | None:
    """Return the refusal that the agent got last, unless a reply, a new window or another model has come since."""
    session = tree.session
    last = session.refusals.filter(side=False).order_by("id").last()
    if not last or not last.reached_agent or (last.window, last.model) != (snapshot.window.number, session.model_key):
        return None
    since = takewhile(lambda event: event.time > last.created.timestamp(), reversed(snapshot.lineage))
    return None if any(e.block.role is Role.ASSISTANT and e.tag is not Tag.COMMAND for e in since) else last


def answer(tree: Tree, snapshot: Snapshot, *, preview: bool) -> Outcome | None:
    """Mend what the last refusal was about, or say why not. None if none stands, or it is one for the ladder."""
    options, refusal = snapshot.budget.options.rescue, standing(tree, snapshot)
    if refusal is None:
        return None
    error = read_error(refusal.error, refusal.status, options.extra_patterns)
    if error.is_about_size or refusal.status is None:
        return None
    is_untried = refusal.outcome == ErrorRecord.Outcome.PASSED or not options.acts
    if is_untried and (mend := _mend_for(tree, snapshot, error)):
        if not preview:
            mends.add(tree.session, [mend])
            refusal.outcome = ErrorRecord.Outcome.MENDED
            tree.on_save(refusal.save)
            tree.save()
        headline = _("Would mend what the provider refused") if preview else _("Mended · send your message again")
        return Outcome(True, receipts.success(headline, describe(mend), quoted(refusal)), snapshot.window.number)
    if is_untried and Remedy.NEW_WINDOW in (each.remedy for each in candidates(error)):
        return None
    headline = _("Not rescued · the last request was not refused for its size")
    receipt = receipts.failure(headline, quoted(refusal), _advice(error, options))
    return Outcome(False, receipt, snapshot.window.number)


def quoted(refusal: ErrorRecord) -> str:
    """Give a refusal in one line."""
    said = message_of(refusal.error)[:QUOTED_CHARS]
    return _("The provider said (%(status)s): %(error)s") % {"status": refusal.status or 200, "error": said}


def _mend_for(tree: Tree, snapshot: Snapshot, error: ProviderError) -> Mend | None:
    """Find the mend that a refusal calls for, where the settings or an import kept it from being tried."""
    if snapshot.budget.options.rescue.mode == "diagnose":
        return None
    refused = RefusedRequest(error, snapshot.visible(snapshot.window), tree.events, snapshot.budget.window)
    for defect in (each.defect for each in candidates(error) if each.remedy is Remedy.MEND and each.defect):
        may_cut = defect is not Defect.LONG_FIELD or snapshot.budget.options.rescue.trim_oversized_messages
        if may_cut and (changes := find(defect, refused)):
            return Mend(0, snapshot.at, snapshot.window.number, tree.session.model_key, defect, tuple(changes))
    return None


def _advice(error: ProviderError, options: RescueOptions) -> str:
    if error.fault is Fault.SERVICE:
        return _("That is a limit, a key or an outage at the provider. Wait, or check the key and the account.")
    if error.fault.is_policy:
        return _("That is the provider's policy on content, or your plan's billing. Turnleaf does not work around it.")
    if error.fault is Fault.SETTING:
        return _("That is about a setting of the agent's, such as the model or max_tokens. Change it there.")
    if barred := [defect for defect in error.defects if not options.allows(defect)]:
        return _("%s. The [rescue] settings in config.toml keep Turnleaf from mending that.") % DEFECTS[barred[0]]
    return _(
        "Nothing that Turnleaf can mend or leave out was the cause. Rewind to before the refused message, or switch to "
        "another model."
    )
