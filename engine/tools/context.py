"""All that a tool may know of the place that it is called from."""

from collections.abc import Callable

from msgspec import Struct

from engine.archive.tree import Tree
from engine.context.budget import Budget
from engine.context.snapshot import Snapshot


class ToolContext(Struct, frozen=True):
    tree: Tree  # inside its `transact`
    at: int  # the seq of the newest event on the caller's path
    window_no: int
    budget: Budget
    used_tokens: int
    snapshot: Callable[[], Snapshot]  # takes one at that place
    save: Callable[[], None]  # writes what the tree has queued, as far as the database allows
