"""Several upstream streams as one, less the calls to our tools. Each protocol fills in its own events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable

from engine.wire import codec
from engine.wire.codec import Frame, Json, object_in

NOT_UNDERSTOOD = (AttributeError, IndexError, KeyError, TypeError, ValueError)


def is_error(event: Json) -> bool:
    """Whether an event, or the body of a 200 response, is an error. Some gateways spell one in keys of their own."""
    if event.get("error") or event.get("type") in ("error", "response.failed") or event.get("object") == "error":
        return True
    return bool(event.get("error_type") or event.get("error_message")) and not event.get("choices")


def gap(before: str, after: str) -> str:
    """Return the blank line that keeps the texts of two rounds from running together."""
    return "\n\n" if before[-1:].strip() and after[:1].strip() else ""


def joined_rounds(
    rounds: Iterable[list[Json]], is_thought: Callable[[Json], bool], join: Callable[[Json, Json], Json | None]
) -> list[Json]:
    """List the parts of several rounds. `join` makes one of a round's last text and the next round's first."""
    whole: list[Json] = []
    for parts in rounds:
        first = next((i for i, part in enumerate(parts) if not is_thought(part)), None)
        if whole and first is not None and (text := join(whole[-1], parts[first])):
            whole[-1:] = [text, *parts[first + 1 :]]
        else:
            whole += parts
    return whole


class Splice(ABC):
    """Turns the frames of one or more upstream calls into the bytes of the agent's one stream.

    A round's opening frames wait for its first real event, since an overflow can still follow them. Its closing frames
    wait in `closing`, since another round may.

    Some agents take a reply's last text for all of it. So the frames that end a text wait in `text_end`, and a later
    round's text goes on in the same block. Thoughts between the two are archived, and not shown.
    """

    def __init__(self, ours: Collection[str], prompt: Json) -> None:
        self.ours, self.prompt = ours, prompt
        self.opened = False  # the agent has had an opening
        self.text_end = b""
        self.after_text = b""  # comments that came while those wait
        self.begin()

    def begin(self) -> None:
        """Start on the next upstream call."""
        self.continues = self.opened  # an earlier round has already spoken to the agent
        self.opening = self.closing = b""
        self.spoke = self.finished = False
        self.error: Frame | None = None

    def feed(self, frame: Frame) -> bytes:
        """Take one frame, and return the bytes to send on at once."""
        event = object_in(frame.data) or {}
        if frame.is_error or is_error(event):
            self.error = frame
            return b""
        if not event:
            return self.other(frame)
        try:
            return self.take(event, frame.raw)
        except NOT_UNDERSTOOD:
            return self.emit(frame.raw)

    def failure(self, event: Json) -> bytes:
        """Spell an error event as the end of what the agent has had."""
        return self.emit(codec.frame(event))

    def emit(self, data: bytes) -> bytes:
        waiting = self.opening + self.text_end + self.after_text
        self.opening, self.text_end, self.after_text = b"", b"", b""
        self.opened = self.spoke = True
        return waiting + data

    @property
    def may_join(self) -> bool:
        """Whether an earlier round's text is the last that the agent has had."""
        return bool(self.text_end) and not self.spoke

    def hold_text_end(self, data: bytes) -> bytes:
        if not self.ours:
            return self.emit(data)
        self.text_end += data
        return b""

    def hold_opening(self, data: bytes) -> bytes:
        if not self.continues:
            self.opening += data
        return b""

    def hold_closing(self, data: bytes) -> bytes:
        self.closing += data
        return b""

    def other(self, frame: Frame) -> bytes:
        """Pass on a comment, a ping, or something that is no JSON."""
        if self.closing:
            return self.hold_closing(frame.raw)
        if self.text_end and self.spoke:
            self.after_text += frame.raw
            return b""
        return frame.raw if self.opened else self.hold_opening(frame.raw)

    @abstractmethod
    def take(self, event: Json, raw: bytes) -> bytes:
        """Take one of the protocol's events, and return the bytes to send on at once."""

    @abstractmethod
    def body(self) -> Json:
        """Return this round so far, as it would be unstreamed."""
