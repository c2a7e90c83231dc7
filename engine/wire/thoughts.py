"""Which of the model's earlier thoughts go upstream."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from engine.context.events import Event, Kind, Role, Tag
from engine.context.traits import Traits
from engine.wire.protocol import Protocol

RESENT = "resent"  # on a path, the topic of an archived thought whose reply the agent sent back with its thinking


class ThoughtFilter(Struct, frozen=True):
    """The thoughts that one model takes back."""

    protocol: Protocol
    model: str
    traits: Traits
    refused_up_to: int  # the provider refused the bound thinking up to this seq

    def kept(self, reply: list[Event], prefix_hash: int) -> list[Event]:
        """Drop from a reply the thoughts that would be refused. `prefix_hash` is of all that is sent before it."""
        has_round = any(event.tag is Tag.HIDDEN for event in reply)
        return [e for e in reply if e.block.kind is not Kind.THOUGHT or self._stays(e, prefix_hash, has_round)]

    def leading(self, left_out: Sequence[Event], tail: Sequence[Event]) -> list[Event]:
        """Return the thought to put before a tail that starts in mid-turn without one.

        With a thinking budget a turn has to start with a thought, and the model may have had none since.
        """
        if self.traits.binds_thinking or not tail or tail[0].block.role is not Role.ASSISTANT:
            return []
        if tail[0].block.kind is Kind.THOUGHT and self._stays(tail[0], 0, has_round=True):
            return []
        thoughts = (e for e in reversed(left_out) if e.block.kind is Kind.THOUGHT and self._stays(e, 0, has_round=True))
        last = next(thoughts, None)
        return [replace(last, block=last.block.detached(), topic=RESENT)] if last else []

    def _stays(self, thought: Event, prefix_hash: int, has_round: bool) -> bool:
        block, traits, resent = thought.block, self.traits, thought.topic == RESENT
        if block.raw is None and traits.refuses_thoughts:
            return False
        if traits.binds_thinking:
            return thought.prefix_hash == prefix_hash and thought.seq > self.refused_up_to
        if block.raw is not None:
            return True
        is_plain_and_needed = traits.needs_reasoning_field and not block.extra  # only a signature ties it to a model
        needed = resent or has_round or traits.needs_reasoning_field
        is_welcome = resent or block.name == self.model or is_plain_and_needed
        return is_welcome and self.protocol.may_restore(block, needed=needed)
