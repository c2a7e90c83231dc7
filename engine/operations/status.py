"""`/turnleaf`: how a session stands, in plain words."""

from urllib.parse import quote

from django.utils.translation import gettext as _

from engine.archive.tree import Tree
from engine.context.snapshot import Snapshot
from engine.operations import billing, pins, receipts
from engine.operations.outcome import Outcome


def status_at(tree: Tree, snapshot: Snapshot, origin: str, usage: str) -> Outcome:
    """Say how full the window is and where the session's page is. `usage` lists the commands."""
    session, budget, number = tree.session, snapshot.budget, snapshot.window.number
    used, size = session.used_tokens, budget.size
    lines = (
        _("Window #%(number)d is %(share)s full · %(used)s of %(size)s tokens")
        % {"number": number, "share": f"{used / size:.0%}", "used": f"{used:,}", "size": f"{size:,}"},
        receipts.cap_line(budget),
        _next_window(snapshot, used),
        *billing.cost_lines(session),
        pins.listed(session),
        _("This session's page: %s") % f"{origin}/sessions/{quote(session.name, safe='')}/",
        usage,
    )
    return Outcome(True, receipts.success(*lines), number)


def _next_window(snapshot: Snapshot, used: int) -> str:
    options = snapshot.budget.options.rollover
    if not options.enabled:
        return _("The agent compacts its own history, since config.toml has rollover.enabled = false.")
    if not options.auto:
        return _("A new window opens only when you ask for one.")
    if used >= snapshot.budget.forced:
        return _("A new window opens with your next message.")
    return _("A new window opens by itself after %s more tokens.") % receipts.about(snapshot.budget.forced - used)
