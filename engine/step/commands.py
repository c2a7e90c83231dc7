"""Answering a typed command. Command and receipt are archived, and the model sees neither."""

from collections.abc import Callable
from itertools import takewhile

from django.db import DatabaseError

from engine.archive.tree import Tree
from engine.context.budget import Usage
from engine.context.commands import Command, command_in
from engine.context.cut import Snapshot
from engine.context.events import Block, Event, Kind, Label, Role, Tag, Trigger
from engine.context.identity import hashed, reply_fingerprint
from engine.operations.outcome import Outcome, unwritable
from engine.operations.report import report_at
from engine.operations.rescue import rescue_at
from engine.operations.rollover import roll_over_at
from engine.step.incoming import LocalReply
from engine.step.state import StepState

OPERATIONS: dict[Command, Callable[[Tree, Snapshot], Outcome]] = {
    Command.ROLLOVER: lambda tree, snapshot: roll_over_at(tree, snapshot, Trigger.MANUAL),
    Command.RESCUE: rescue_at,
    Command.STATUS: report_at,
}


def typed(cursor: StepState) -> Command | None:
    """The command that is the last thing the user said, whatever the agent wrote around it."""
    commands = (command_in(event.block, cursor.budget.options) for event in _since_last_word(cursor))
    return next(filter(None, commands), None)


def answer(cursor: StepState, command: Command) -> LocalReply:
    before = cursor.path[: len(cursor.path) - len(_since_last_word(cursor))]
    try:
        outcome = OPERATIONS[command](
            cursor.tree, cursor.snapshot(max(before[-1].seq, cursor.window.at) if before else 0)
        )
    except DatabaseError as error:
        outcome = unwritable(cursor.tree.session, error)
    receipt = Block(Role.ASSISTANT, Kind.TEXT, outcome.receipt)
    fingerprint = reply_fingerprint([receipt])
    event = cursor.append(receipt, Label(Tag.COMMAND), key=hashed(cursor.place.key, fingerprint))
    if cursor.is_main:
        cursor.move_head(hashed(cursor.messages[-1].key, fingerprint), 0)
    cursor.look()
    cursor.save()
    return LocalReply(outcome.receipt, Usage(cursor.used_tokens, event.tokens))


def _since_last_word(cursor: StepState) -> list[Event]:
    """From the end back, what follows the last request, reply or result."""

    def is_no_word(event: Event) -> bool:
        return event.block.role in (Role.USER, Role.SYSTEM) and not event.is_request

    return list(takewhile(is_no_word, reversed(cursor.path)))
