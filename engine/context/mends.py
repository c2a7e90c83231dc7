"""Mends: lasting changes to single blocks that a provider refused. The archive keeps each block as it came."""

from enum import StrEnum

from msgspec import Struct

from engine.context.events import Event
from engine.context.identity import hashed


class Defect(StrEnum):
    """What a provider found wrong with a request."""

    TOO_MANY_IMAGES = "too_many_images"
    HEAVY_IMAGE = "heavy_image"
    WIDE_IMAGE = "wide_image"
    BAD_IMAGE = "bad_image"
    NO_IMAGES = "no_images"  # the model reads only text
    IMAGE_IN_RESULT = "image_in_result"
    LONG_FILE = "long_file"
    BAD_FILE = "bad_file"
    BROKEN_PAIR = "broken_pair"
    BAD_CALL = "bad_call"  # its id or its name
    BAD_ARGUMENTS = "bad_arguments"
    EMPTY_TEXT = "empty_text"
    HALF_CHARACTER = "half_character"
    LONG_FIELD = "long_field"
    STALE_REASONING = "stale_reasoning"
    FOREIGN_ITEM = "foreign_item"  # reasoning, an id or a summary in a form that only another provider takes
    MISSING_TOOL = "missing_tool"  # a reference to a tool that the request no longer has
    BAD_BLOCK = "bad_block"  # the error names its place, and nothing more is understood


class Fix(StrEnum):
    """What is done to one block."""

    POINTER = "pointer"  # its attachments, or the whole of it, become a line that says where to read them
    SHRINK = "shrink"  # its images are encoded anew, within the limits
    CUT = "cut"  # to its head and tail
    DROP = "drop"
    FILL = "fill"  # a word stands for empty content
    QUOTE = "quote"  # broken arguments become one JSON string
    RENAME = "rename"  # a call gets an id and a name that every provider takes
    RESTORE = "restore"  # the archived thought goes in place of the agent's copy
    DETACH = "detach"  # its reply is written anew, without the ids that tie it to the provider's store
    PAIR = "pair"  # a call gets a result, and a result with no call becomes text
    UNLINK = "unlink"  # its references to tools that have gone are left out
    SPELL = "spell"  # half a character becomes U+FFFD, as the body is written


# These are wrong for any model. The other mends hold only for the model that refused.
UNIVERSAL = frozenset({Defect.BROKEN_PAIR, Defect.BAD_ARGUMENTS, Defect.EMPTY_TEXT, Defect.HALF_CHARACTER})


class Change(Struct, frozen=True, omit_defaults=True):
    """One fix to one block."""

    seq: int
    digest: int  # of the block, since an agent can send another version at the same seq
    fix: Fix
    parts: tuple[int, ...] = ()  # which of its attachments
    size: int = 0  # the most characters, of text or of base64
    side: int = 0  # the most pixels


class Mend(Struct, frozen=True):
    """The changes that answered one refusal, or one learned limit."""

    number: int  # counts from 1 in a session
    at: int  # the event after which it was made
    window: int
    model: str  # as upstream/model
    defect: Defect
    changes: tuple[Change, ...]
    undone: bool = False
    guessed: bool = False  # no error pointed to it, so it holds only while it proves to be needed

    @property
    def seqs(self) -> list[int]:
        return sorted({change.seq for change in self.changes})

    def holds_for(self, model: str) -> bool:
        return not self.undone and (self.model == model or self.defect in UNIVERSAL)


def change_to(event: Event, fix: Fix, *, parts: tuple[int, ...] = (), size: int = 0, side: int = 0) -> Change:
    return Change(event.seq, digest(event, fix), fix, parts, size, side)


def digest(event: Event, fix: Fix) -> int:
    """Hash as much of a block as a fix depends on, to a number that JavaScript reads exactly."""
    block = event.block
    content = () if fix in (Fix.PAIR, Fix.RENAME, Fix.DETACH) else (block.text, block.media)
    return hashed(block.kind, block.call_id, *content) >> 11
