"""Messages that were typed while Claude Code's model worked. Some versions log them only as moves in a queue."""

from msgspec import Struct

from engine.wire.codec import Json
from engine.wire.parts import text_in


class _Waiting(Struct):
    text: str
    has_row: bool = False  # the log has it as a message too


class Queue:
    """Follows `queue-operation` rows, to tell what reached the model without a row of its own."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._delivered: list[str] = []

    def take(self, row: Json) -> None:
        """Apply a logged operation to the queue.

        `remove` hands a message to the running turn. `dequeue` starts a turn, and `popAll` is back to the editor.
        """
        text = text_in(row, "content")
        match row.get("operation"):
            case "enqueue" if text:
                self._waiting.append(_Waiting(text))
            case "remove":
                # The agent's own notices wait in the same queue, and what a person typed goes first.
                candidates = (each for each in self._waiting if not text or each.text == text)
                if gone := min(candidates, key=lambda each: each.text.lstrip().startswith("<"), default=None):
                    self._waiting.remove(gone)
                    self._delivered += [] if gone.has_row else [gone.text]
            case "popAll":
                self._waiting.clear()

    def saw(self, text: str, *, mid_turn: bool) -> None:
        """Note a message that has its own row. One in mid-turn may still have its `remove` to come."""
        if text in self._delivered:
            self._delivered.remove(text)
        elif found := next((each for each in self._waiting if each.text == text and not each.has_row), None):
            found.has_row = True
            if not mid_turn:
                self._waiting.remove(found)

    def delivered(self) -> list[str]:
        """Hand out what the model got since its last reply."""
        texts, self._delivered = self._delivered, []
        return texts
