"""The tables."""

from engine.archive.models.history import Event, Prompt, Window
from engine.archive.models.lookups import DistinctiveReply, PromptUse
from engine.archive.models.notes import Note, Repository
from engine.archive.models.rescues import ErrorRecord, Rescue
from engine.archive.models.search import IndexMark, IndexSegment, IndexShard
from engine.archive.models.server import Counter, ForgottenSession, Incident, Key, PluginContact, Upstream
from engine.archive.models.session import Session
from engine.archive.models.traits import ModelTraits
from engine.archive.models.usage import UsageRecord

__all__ = [
    "Counter",
    "DistinctiveReply",
    "ErrorRecord",
    "Event",
    "ForgottenSession",
    "Incident",
    "IndexMark",
    "IndexSegment",
    "IndexShard",
    "Key",
    "ModelTraits",
    "Note",
    "PluginContact",
    "Prompt",
    "PromptUse",
    "Repository",
    "Rescue",
    "Session",
    "Upstream",
    "UsageRecord",
    "Window",
]
