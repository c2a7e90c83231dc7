"""Finds what is wrong with a request's blocks, and puts it right on the way upstream."""

from engine.wire.mending.findings import altered_thoughts, find
from engine.wire.mending.fixes import mended, with_whole_characters
from engine.wire.mending.media_findings import ImageLimit, past_limit, stated_limit
from engine.wire.mending.refused import RefusedRequest, events_at

__all__ = [
    "ImageLimit",
    "RefusedRequest",
    "altered_thoughts",
    "events_at",
    "find",
    "mended",
    "past_limit",
    "stated_limit",
    "with_whole_characters",
]
