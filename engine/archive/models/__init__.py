"""The tables."""

from engine.archive.models.history import Event, Prompt, Window
from engine.archive.models.lookups import DistinctiveReply, PromptUse
from engine.archive.models.notes import Note, ProjectNote, ProjectPin
from engine.archive.models.rescues import Refusal, Rescue
from engine.archive.models.search import IndexMark, IndexSegment, IndexShard
from engine.archive.models.server import Counter, Incident, Key, Upstream
from engine.archive.models.session import Session
from engine.archive.models.traits import Limit
from engine.archive.models.usage import UsageRecord

__all__ = [
    "Counter",
    "DistinctiveReply",
    "Event",
    "Incident",
    "IndexMark",
    "IndexSegment",
    "IndexShard",
    "Key",
    "Limit",
    "Note",
    "ProjectNote",
    "ProjectPin",
    "Prompt",
    "PromptUse",
    "Refusal",
    "Rescue",
    "Session",
    "Upstream",
    "UsageRecord",
    "Window",
]
