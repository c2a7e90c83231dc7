"""Finding events by their text. The index holds hashes and counts only, and is the same on every database."""

from engine.search.finding import Found, Hit, find
from engine.search.indexing import catch_up, problems, sweep
from engine.search.store import forget

__all__ = ["Found", "Hit", "catch_up", "find", "forget", "problems", "sweep"]
