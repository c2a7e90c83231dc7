"""What an agent's folder offers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from engine.context.events import Block, Event, Kind, Label, Task
from engine.context.standing import in_force
from engine.context.wordings import NO_WORDINGS, Wordings
from engine.wire.codec import Json
from engine.wire.request import Request

Headers = Mapping[str, str]  # with lower-case names
OFF_HEADER = "x-turnleaf-off"  # with the value 1, the gateway passes a request on untouched, and archives nothing


class Purpose(StrEnum):
    MAIN = "main"
    SIDE = "side"  # sees the live window, and moves neither the head nor the meter
    TITLE = "title"  # passes through, and its reply names the session
    COMPACTION = "compaction"  # asks for a summary, and is answered with the anchor


class CompactsOn(StrEnum):
    """What makes an agent compact its history and carry on."""

    OVERFLOW = "overflow"  # its provider's error for a request that is too long
    USAGE = "usage"  # a reply that reports a full window


class Caller(Struct, frozen=True):
    """What a request says of itself."""

    session: str = ""
    parent: str = ""
    purpose: Purpose = Purpose.MAIN
    folder: str = ""  # where it works, if a header says so
    budget: int | None = None  # likewise
    can_be_stalled: bool = False  # after an empty reply that reports a full window, it compacts and asks again
    subscribed: bool = False  # a subscription pays, whose provider wants the tools and the system prompt as they came


def standing_texts(lineage: Sequence[Event], facts: Json) -> list[str]:
    """List the instructions that a window must repeat for an agent that sends none of them again."""
    return [event.block.text for event in in_force(lineage) if event.block.kind is Kind.TEXT]


class Agent(Struct, frozen=True):
    """All that is particular to one agent's requests."""

    name: str
    identify: Callable[[Headers, Request], Caller | None]  # None if the request is not this agent's
    label: Callable[[Block], Label | None]  # of a user's or system text. None if it is as plain as it looks
    tasks: Callable[[Sequence[Event]], list[Task]]  # the newest task list on a path
    title: Callable[[str], str] = str.strip  # from the reply to a title request
    summary: Callable[[str], str] = str  # an anchor, in the form that it wants of a summary
    wordings: Wordings = NO_WORDINGS
    focus: Callable[[str], str] = lambda _: ""  # the user's own words in its order to summarise
    summarises_all: bool = False  # asking for a summary, it leaves out no answered request unless that was rewound
    uncut: Callable[[Request], Mapping[str, Block]] = lambda _: {}  # by call id: results that it may have shortened
    label_item: Callable[[Block], Label | None] = lambda _: None  # of a system block that is no text
    withheld: Callable[[str | None, Request], Collection[str]] = lambda *_: ()  # fields that are not for this host
    compacts_at: Callable[[int], int] = lambda _: 0  # by the model's window: where it compacts by itself, or 0
    compacts_on: CompactsOn | None = None
    release: Callable[[str, str], bool] | None = None  # frees a session's log, in a folder, of Turnleaf's items
    restored: Callable[[Sequence[Event], Json], list[str]] = standing_texts  # from a lineage and its plugin's facts
    unread: tuple[str, ...] = ()  # how its system texts start that the model never reads
