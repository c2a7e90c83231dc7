"""Running the model's calls to Turnleaf's tools. Whatever goes wrong, the model gets a result."""

from collections.abc import Callable

from django.utils import translation
from msgspec import Struct

from engine.archive import incidents
from engine.archive.tree import ConflictError
from engine.context.events import Block, Kind, Label, Role, Tag, Trigger
from engine.context.overflow import ErrorKind, classify
from engine.context.tokens import count, fitting
from engine.operations.outcome import Outcome
from engine.operations.report import report_at
from engine.operations.rescue import rescue_at
from engine.step import injection
from engine.step.state import StepState
from engine.tools.arguments import BadCallError, parsed
from engine.tools.history import ctx_history
from engine.tools.notes import ctx_notes
from engine.wire.codec import dumps_text


class RescueArguments(Struct):
    action: str = "status"


class EstimateArguments(Struct):
    text: str


def is_ours(cursor: StepState, block: Block) -> bool:
    return block.kind is Kind.CALL and block.name in cursor.outfit.tools


def label_of(cursor: StepState, block: Block) -> Label:
    """A call to `new_context` bears its trigger as a topic, which is all that keeps it pending."""
    if not is_ours(cursor, block):
        return Label()
    return Label(
        Tag.HIDDEN, Trigger.NEW_CONTEXT if cursor.outfit.tools[block.name] == injection.NEW_CONTEXT.name else ""
    )


def run(cursor: StepState, call: Block) -> Block:
    try:
        with translation.override("en"):
            text = TOOLS[cursor.outfit.tools[call.name]](cursor, call.text)
    except BadCallError as bad:
        text = f"Error: {fitting(str(bad), 200)}"
    except ConflictError:
        raise
    except Exception as error:
        incidents.fault(f"The tool {call.name}", error, cursor.tree.session)
        text = f"Error: {call.name} failed on Turnleaf's side ({type(error).__name__}). Carry on without it."
    return Block(Role.TOOL, Kind.RESULT, text, call.call_id, call.name)


def _remaining(cursor: StepState, arguments: str) -> str:
    used, budget = cursor.used_tokens, cursor.budget
    figures = {"used": used, "window": budget.window, "remaining": max(0, budget.window - used)}
    return dumps_text(figures | {"band": budget.band(used), "windowNo": cursor.window.number})


def _new_context(cursor: StepState, arguments: str) -> str:
    return "Accepted. A fresh window opens as soon as there is enough to archive. Carry on, and do not call this again."


def _rescue(cursor: StepState, arguments: str) -> str:
    if (action := parsed(arguments, RescueArguments).action) not in ("status", "rescue"):
        raise BadCallError("action must be one of: status, rescue.")
    act = rescue_at if action == "rescue" else report_at
    return _reported(act(cursor.tree, cursor.snapshot()))


def _fold(cursor: StepState, arguments: str) -> str:
    return _reported(rescue_at(cursor.tree, cursor.snapshot(), fold_only=True))


def _estimate(cursor: StepState, arguments: str) -> str:
    text = parsed(arguments, EstimateArguments).text
    verdict = classify(text, None, cursor.budget.options.rescue.extra_patterns)
    sizes = {"requestTokens": verdict.request_tokens, "windowTokens": verdict.window_tokens, "textTokens": count(text)}
    return dumps_text({"ok": True, "overflow": verdict.kind is not ErrorKind.OTHER, "kind": verdict.kind} | sizes)


def _reported(outcome: Outcome) -> str:
    return dumps_text({"ok": outcome.ok, "windowNo": outcome.window_no, "report": outcome.receipt})


TOOLS: dict[str, Callable[[StepState, str], str]] = {
    injection.NOTES.name: ctx_notes,
    injection.HISTORY.name: ctx_history,
    injection.REMAINING.name: _remaining,
    injection.NEW_CONTEXT.name: _new_context,
    injection.RESCUE.name: _rescue,
    injection.ESTIMATE.name: _estimate,
    injection.FOLD.name: _fold,
}
