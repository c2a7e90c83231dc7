"""Adding up a Chat Completions stream's words and reasoning, in each of the shapes that providers give them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from engine.wire.codec import Json

TEXT_FIELDS = ("reasoning_content", "reasoning")
LIST_FIELDS = ("reasoning_details", "thinking_blocks")  # OpenRouter's and LiteLLM's, which hold signatures


class Deltas:
    """The deltas of one reply, less its tool calls."""

    def __init__(self) -> None:
        self.content: list[str | Json] = []  # Mistral sends lists of parts among the texts
        self.texts: defaultdict[str, list[str]] = defaultdict(list)
        self.details: dict[object, Json] = {}
        self.blocks: list[Json] = []

    def add(self, delta: Json) -> None:
        if content := delta.get("content"):
            self.content += content if isinstance(content, list) else [content]
        for name in TEXT_FIELDS:
            if isinstance(delta.get(name), str) and delta[name]:
                self.texts[name].append(delta[name])
        for detail in delta.get("reasoning_details") or []:
            whole_at_once = detail.get("data")  # several encrypted ones may share an index
            whole = self.details.setdefault((detail.get("index"), detail.get("type"), whole_at_once), {})
            texts = {
                name: (whole.get(name) or "") + (detail[name] or "") for name in detail.keys() & {"text", "summary"}
            }
            whole |= {name: value for name, value in detail.items() if value or name not in whole} | texts
        for block in delta.get("thinking_blocks") or []:
            self._add_block(block)

    def _add_block(self, block: Json) -> None:
        last = self.blocks[-1] if self.blocks else {}
        if "thinking" not in last or last.get("signature") or block.get("type") != last.get("type"):
            self.blocks.append(dict(block))
            return
        text = block.get("thinking") or ""
        repeats = block.get("signature") and text == last["thinking"]  # the signature may come with the whole text
        last |= block | {"thinking": text if repeats else (last["thinking"] or "") + text}

    def message(self) -> Json:
        """Return them as the fields of an unstreamed message."""
        fields: Json = {name: "".join(texts) for name, texts in self.texts.items()}
        lists = {"reasoning_details": list(self.details.values()), "thinking_blocks": self.blocks}
        return fields | lists | {"content": joined_content(self.content)}


def is_thinking(part: Json) -> bool:
    """Whether a part of a content holds reasoning, as Mistral's does."""
    return part.get("type") == "thinking" and isinstance(part.get("thinking"), list)


def joined_content(pieces: Sequence[str | Json]) -> str | list[Json]:
    """Join texts and parts into one content: a text if they all are, and otherwise a list."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(map(str, pieces))
    return _joined_parts([{"type": "text", "text": piece} if isinstance(piece, str) else piece for piece in pieces])


def _joined_parts(pieces: Sequence[Json]) -> list[Json]:
    whole: list[Json] = []
    for kind, run in ((kind, list(run)) for kind, run in groupby(pieces, lambda piece: piece.get("type"))):
        if kind == "text":
            whole.append(run[-1] | {"text": "".join(piece.get("text") or "" for piece in run)})
        elif all(map(is_thinking, run)):
            whole.append(run[-1] | {"thinking": _joined_parts([inner for piece in run for inner in piece["thinking"]])})
        else:
            whole += run
    return whole
