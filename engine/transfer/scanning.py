"""How a log stands against its window, and what a rescue would do. All of it is worked out in memory."""

from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context import ladder
from engine.context.budget import Budget
from engine.context.ladder import LadderResult
from engine.context.sizes import window_size
from engine.operations import rescue
from engine.operations.snapshots import snapshot_at_head
from engine.transfer import importing
from engine.transfer.savings import Savings, savings


class Scan(Struct, frozen=True):
    session: Session  # unsaved, with its meter set
    budget: Budget
    result: LadderResult | None  # None if the request is under a rescue's target already
    changes: str
    warnings: list[str]
    savings: Savings


def scan(name: str, file: IO[bytes], budget_tokens: int = 0, seen: set[str] | None = None) -> Scan:
    """Scan one file. Give the same `seen` for each of several, so that a fork's copies of calls count once."""
    contents = importing.read(name, file)
    tree = Tree(Session(name=contents.session))
    contents.fill(tree, lambda: None)
    snapshot, session = snapshot_at_head(tree), tree.session
    if contents.log and contents.log.window_tokens:
        window, source = window_size(session.model, contents.log.window_tokens, snapshot.budget.options)
        snapshot = replace(snapshot, budget=replace(snapshot.budget, window=window, source=source))
    target = ladder.target_for_window(snapshot.budget)
    result = ladder.descend(snapshot, target) if snapshot.size(snapshot.window) > target.tokens else None
    changes = rescue.what_changes(snapshot, result.plan) if result and result.plan else ""
    saved = savings(contents.log, snapshot, session.model, budget_tokens, set() if seen is None else seen)
    return Scan(session, snapshot.budget, result, changes, contents.warnings, saved)
