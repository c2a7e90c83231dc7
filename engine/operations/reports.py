"""The reports, which change nothing: `/turnleaf`, `/rescue status`, a terminal's line and the button."""

from functools import lru_cache
from urllib.parse import quote

from django.conf import settings
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive import trees
from engine.archive.crossing import Access, Reader
from engine.archive.mends import mends_of
from engine.archive.models import Session
from engine.archive.notes import Project
from engine.archive.plugin_state import plugin_of
from engine.archive.tree import Tree
from engine.context import ladder
from engine.context.amounts import about
from engine.context.cut import plan_rollover
from engine.context.events import Trigger
from engine.context.notes import pins_in
from engine.context.snapshot import Snapshot
from engine.operations import billing, cold_cache, mends, meter, pins, receipts, refusals, rescue
from engine.operations.outcome import Outcome
from engine.operations.overview import meter_line
from engine.operations.rollover import barred
from engine.operations.snapshots import head_snapshot, snapshot_at_head

MAX_NOTICES = 5  # of windows, and of mends
ASKED_FOR = (Trigger.MANUAL, Trigger.UNDO)  # the person has had their receipt
MAX_TOKENS_PER_CHAR = 2


def status_at(tree: Tree, snapshot: Snapshot, origin: str, usage: str) -> Outcome:
    """Answer `/turnleaf`: how full the window is, and where the session's page is. `usage` lists the commands."""
    session, budget, number = tree.session, snapshot.budget, snapshot.window.number
    used, size = session.used_tokens, budget.size
    lines = (
        _("Window #%(number)d is %(share)s full · %(used)s of %(size)s tokens")
        % {"number": number, "share": f"{used / size:.0%}", "used": f"{used:,}", "size": f"{size:,}"},
        receipts.cap_line(budget),
        _next_window(snapshot, used) if plugin_of(session).has_opener else barred(session, budget.options),
        refusals.held_back(session),
        cold_cache.advice(session, budget.options),
        *billing.cost_lines(session),
        _privacy(session),
        *(notice.text for notice in project_writes(session)[-1:]),
        pins.listed(pins_in(tree.index.notes)),
        _("This session's page: %s") % page_of(session, origin),
        usage,
    )
    return Outcome(True, receipts.success(*lines), number)


def _privacy(session: Session) -> str:
    is_private = session.project and Reader(None).access(session.providers) is Access.NONE
    return _("It has used a local model, so sessions at other providers cannot recall it.") if is_private else ""


def page_of(session: Session, origin: str) -> str:
    return f"{origin}/sessions/{quote(session.name, safe='')}/"


def _next_window(snapshot: Snapshot, used: int) -> str:
    options = snapshot.budget.options.rollover
    if not options.enabled:
        return _("The agent compacts its own history, since config.toml has rollover.enabled = false.")
    if not options.auto:
        return _("A new window opens only when you ask for one.")
    if used >= snapshot.budget.forced:
        return _("A new window opens with your next message.")
    return _("A new window opens by itself after %s more tokens.") % about(snapshot.budget.forced - used)


def rescue_status(session: Session) -> Outcome:
    return trees.transact(session, lambda tree: rescue_status_at(tree, snapshot_at_head(tree)))


def rescue_status_at(tree: Tree, snapshot: Snapshot) -> Outcome:
    """Answer `/rescue status`: how a session stands against its window, and what a rescue would do."""
    session, budget = tree.session, snapshot.budget
    used = session.used_tokens
    fits = used <= budget.window * budget.options.rescue.fit_ratio
    headline = _("Fits") if fits else _("Barely fits") if used <= budget.window else _("Does not fit")
    basis = _("from the provider's last report") if session.reported_tokens else _("estimated")
    result, last = ladder.on_request(snapshot), session.rescues.last()
    is_blocked = (session.user_id, session.agent, session.upstream) in rescue.compaction_blocked
    lines = (
        f"{headline} · {used:,} / {budget.window:,} ({used / budget.window:.0%})",
        _("Measured: %(own)d tokens. Request: %(used)d tokens, %(basis)s.")
        % {"own": meter.own_tokens(session), "used": used, "basis": basis},
        _("Window: %(window)d tokens, %(source)s.")
        % {"window": budget.window, "source": receipts.SOURCES[budget.source]},
        receipts.cap_line(budget),
        _("A rescue would do this:") if result.plan else _("A rescue would change nothing:"),
        rescue.what_changes(snapshot, result.plan) if result.plan else "",
        *map(receipts.step_line, result.attempts),
        _("The agent is not asked to compact again, since that was refused.") if is_blocked else "",
        _("Last rescue: %s") % (f"{last.created:%Y-%m-%d %H:%M} UTC, {last}" if last else _("none")),
    )
    if refusal := refusals.standing(tree, snapshot):
        refused = _("The last request was refused. %s") % refusals.quoted(refusal)
        return Outcome(True, receipts.failure(lines[0], refused, *lines[1:]), snapshot.window.number)
    receipt = receipts.success(*lines) if used <= budget.window else receipts.failure(*lines)
    return Outcome(True, receipt, snapshot.window.number)


class TerminalNotice(Struct, frozen=True):
    """A line that tells a person in an agent's terminal what Turnleaf just did."""

    id: str  # unique in its session, so that a terminal can show each once
    text: str


def terminal_line(session: Session | None) -> str:
    line = meter_line(session, cold_cache.advice(session, settings.OPTIONS)) if session else _("ready")
    return f"Turnleaf · {line}"


def window_notice_id(number: int) -> str:
    return f"window-{number}"


def notices(session: Session) -> list[TerminalNotice]:
    """List the newest rollovers, rescues and mends that Turnleaf made by itself, and writes to the project's notes."""
    windows = session.windows.exclude(trigger__in=ASKED_FOR).exclude(receipt="").order_by("-number")
    opened = reversed(windows.values_list("number", "receipt")[:MAX_NOTICES])
    mended = (mend for mend in mends_of(session)[-MAX_NOTICES:] if not mend.undone)
    return [
        *(TerminalNotice(window_notice_id(number), receipt.partition("\n")[0]) for number, receipt in opened),
        *(
            TerminalNotice(f"mend-{mend.number}", receipts.success(_("Mended · %s") % mends.describe(mend)))
            for mend in mended
        ),
        *project_writes(session),
    ]


def project_writes(session: Session) -> list[TerminalNotice]:
    """List the newest writes of a session's model to its project's notes. They hold none of the text."""
    if not session.project:
        return []
    written = Project(session.user_id, session.project).notes.filter(origin=session.name, by_model=True)
    newest = written.order_by("-id").values_list("id", flat=True)[:MAX_NOTICES]
    return [TerminalNotice(f"note-{pk}", f"📝 {receipts.project_written()}") for pk in reversed(newest)]


class ButtonState(Struct, frozen=True):
    """What the button shows. It holds none of a session's content."""

    engine_mounted: bool
    window_no: int
    archivable: bool
    reason: str  # the rollover's own reason to decline (law 8), or empty
    band: str
    used_tokens: int
    window_tokens: int
    full_tokens: int
    cold_cache: str  # what the next message costs either way, once the provider's cache has expired
    cold_at: float | None  # when that is, if the window is large enough for it to matter


def state_of(session: Session) -> ButtonState:
    ceiling = meter.last_budget(session, settings.OPTIONS).anchor_chars * MAX_TOKENS_PER_CHAR
    reason = barred(session, settings.OPTIONS)
    if not reason and session.spare_tokens <= ceiling:  # above it, no anchor could outweigh what is left out
        reason = _why_declined(session, session.version, get_language())
    return ButtonState(
        engine_mounted=settings.OPTIONS.rollover.enabled,
        window_no=session.window_no,
        archivable=not reason,
        reason=reason,
        band=session.band,
        used_tokens=session.used_tokens,
        window_tokens=session.window_tokens,
        full_tokens=session.full_tokens,
        cold_cache="" if reason else cold_cache.advice(session, settings.OPTIONS),
        cold_at=None if reason else cold_cache.cold_at(session, settings.OPTIONS),
    )


@lru_cache(maxsize=1024)
def _why_declined(session: Session, version: int, language: str) -> str:
    """Say why a rollover would be declined now. The version and the language only key the cache."""
    snapshot = head_snapshot(session)
    plan = plan_rollover(snapshot, Trigger.MANUAL)
    return "" if plan.gains else receipts.too_little(snapshot, plan)
