"""Answering a typed command. Command and receipt are archived, and the model sees neither."""

from itertools import takewhile

from engine.context.budget import Usage
from engine.context.commands import Command, command_in
from engine.context.events import Block, Event, Kind, Label, Role, Tag
from engine.context.identity import hashed, reply_fingerprint
from engine.operations.commands import run_at
from engine.step.incoming import LocalReply
from engine.step.state import StepState


def typed(state: StepState) -> Command | None:
    """Find the command that is the last thing the user said, whatever the agent wrote around it."""
    commands = (command_in(event.block, state.incoming.options) for event in _trailing_non_requests(state))
    return next(filter(None, commands), None)


def answer(state: StepState, command: Command) -> LocalReply:
    """Run a command's operation at the place before it, and reply with the receipt."""
    before = state.path[: len(state.path) - len(_trailing_non_requests(state))]
    seq = max(before[-1].seq, state.render().window.at) if before else 0
    outcome = run_at(state.tree, state.snapshot(seq), command, state.incoming.origin)
    receipt = Block(Role.ASSISTANT, Kind.TEXT, outcome.receipt)
    fingerprint = reply_fingerprint([receipt])
    event = state.append(receipt, Label(Tag.COMMAND), key=hashed(state.history_end.key, fingerprint))
    state.move_head(hashed(state.messages[-1].key, fingerprint))
    state.update_meter(view := state.render())
    state.save()
    return LocalReply(outcome.receipt, Usage(view.used_tokens, event.tokens))


def _trailing_non_requests(state: StepState) -> list[Event]:
    """List the commands and the agent's own texts after the last request, reply or result, newest first."""

    def is_no_request(event: Event) -> bool:
        return event.block.role in (Role.USER, Role.SYSTEM) and not event.is_user_message

    return list(takewhile(is_no_request, reversed(state.path)))
