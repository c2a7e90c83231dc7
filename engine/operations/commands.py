"""What each typed command does."""

from collections.abc import Callable

from django.db import DatabaseError
from django.utils.translation import gettext as _
from msgspec import Struct
from msgspec.structs import replace

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.notes import Notebook
from engine.archive.tree import Tree
from engine.context.commands import Command, parse_command
from engine.context.events import Trigger
from engine.context.options import Options
from engine.context.snapshot import Snapshot
from engine.operations import pins, receipts
from engine.operations.budget import set_budget_at
from engine.operations.continuation import continue_at
from engine.operations.outcome import Outcome, unwritable
from engine.operations.reports import rescue_status_at, status_at
from engine.operations.rescue import rescue_at
from engine.operations.rollover import roll_over_at
from engine.operations.snapshots import snapshot_at_head
from engine.operations.undo import undo_at


class Invocation(Struct, frozen=True):
    """One use of a command."""

    tree: Tree  # inside its `transact`
    snapshot: Snapshot  # at the place before the command
    text: str  # the words after the command, or after its subcommand
    origin: str  # the scheme and host at which the person reaches this server


Operation = Callable[[Invocation], Outcome]


class Subcommand(Struct, frozen=True):
    run: Operation
    arguments: str = ""  # as the usage line shows them. Without any, words after the subcommand are refused


SUBCOMMANDS: dict[str, Subcommand] = {
    "pin": Subcommand(lambda use: pins.pin_in(Notebook(use.tree), use.text), "TEXT"),
    "unpin": Subcommand(lambda use: pins.unpin_in(Notebook(use.tree), use.text), "N"),
    "undo": Subcommand(lambda use: undo_at(use.tree, use.snapshot)),
    "continue": Subcommand(lambda use: continue_at(use.tree, use.snapshot, use.text), "[ID]"),
    "budget": Subcommand(lambda use: set_budget_at(use.tree, use.snapshot, use.text), "SIZE|off"),
}


def _turnleaf(use: Invocation) -> Outcome:
    """Run a subcommand, or without one say how the session stands."""
    name, text = [*use.text.split(maxsplit=1), "", ""][:2]
    if name.lower() in ("", "status", "help") and not text:
        return status_at(use.tree, use.snapshot, use.origin, _usage())
    subcommand = SUBCOMMANDS.get(name.lower())
    if subcommand and (subcommand.arguments or not text):
        return subcommand.run(replace(use, text=text))
    unknown = _("No such command: /turnleaf %s") % " ".join(use.text.split())[:40]
    receipt = receipts.failure(unknown, _("Nothing was changed, and the model did not see this."), _usage())
    return Outcome(False, receipt, use.snapshot.window.number)


def _usage() -> str:
    forms = (f"/turnleaf {name} {subcommand.arguments}".rstrip() for name, subcommand in SUBCOMMANDS.items())
    return _("Commands: %s") % " · ".join(["/smart-compact [TEXT]", *forms])


COMMANDS: dict[str, Operation] = {
    "smart-compact": lambda use: roll_over_at(use.tree, replace(use.snapshot, focus=use.text), Trigger.MANUAL),
    "rescue": lambda use: rescue_at(use.tree, use.snapshot),
    "rescue-status": lambda use: rescue_status_at(use.tree, use.snapshot),
    "turnleaf": _turnleaf,
}


class Offer(Struct, frozen=True):
    """A command as an agent's own menu lists it."""

    name: str
    description: str
    arguments: str = ""


def offered(options: Options) -> list[Offer]:
    """List the commands that the settings allow."""
    subcommands = " | ".join(f"{name} {each.arguments}".rstrip() for name, each in SUBCOMMANDS.items())
    offers = [
        Offer("smart-compact", _("Open a fresh context window, with no model call"), "[TEXT]"),
        Offer("turnleaf", _("Show how full the window is, or pin a text, or set a budget"), f"[{subcommands}]"),
        Offer("rescue", _("Bring a stuck session back to life"), "[status]"),
        Offer("rescue-status", _("Say whether the session fits, and what a rescue would do")),
    ]
    return [offer for offer in offers if parse_command(f"/{offer.name}", options)]


def run(session: Session, command: Command, origin: str) -> Outcome:
    """Run a command where a session stands."""
    return trees.transact(session, lambda tree: run_at(tree, snapshot_at_head(tree), command, origin))


def run_at(tree: Tree, snapshot: Snapshot, command: Command, origin: str) -> Outcome:
    """Run a command at a place in a session."""
    try:
        return COMMANDS[command.name](Invocation(tree, snapshot, command.text, origin))
    except DatabaseError as error:
        return unwritable(tree.session, error)
