"""The tools with which the model reads its meter, and asks for a new window or a rescue."""

from msgspec import Struct

from engine.context.errors import ErrorKind, read_error
from engine.context.tokens import count
from engine.operations.outcome import Outcome
from engine.operations.reports import rescue_status_at
from engine.operations.rescue import rescue_at
from engine.tools.base import BadCallError, ToolContext, parsed
from engine.wire.codec import dumps_text


class RescueArguments(Struct):
    action: str = "status"


class EstimateArguments(Struct):
    text: str


def get_context_remaining(context: ToolContext, arguments: str) -> str:
    used, budget = context.used_tokens, context.budget
    figures = {"used": used, "window": budget.size, "remaining": max(0, budget.size - used)}
    return dumps_text(figures | {"band": budget.band(used), "windowNo": context.window_no})


def new_context(context: ToolContext, arguments: str) -> str:
    """Acknowledge the call. The step sees it in the window, and rolls over before its next request."""
    return "Accepted. A fresh window opens as soon as there is enough to archive. Carry on, and do not call this again."


def context_rescue(context: ToolContext, arguments: str) -> str:
    if (action := parsed(arguments, RescueArguments).action) not in ("status", "rescue"):
        raise BadCallError("action must be one of: status, rescue.")
    act = rescue_at if action == "rescue" else rescue_status_at
    return _reported(act(context.tree, context.snapshot()))


def context_rescue_fold(context: ToolContext, arguments: str) -> str:
    return _reported(rescue_at(context.tree, context.snapshot(), fold_only=True))


def context_rescue_estimate(context: ToolContext, arguments: str) -> str:
    text = parsed(arguments, EstimateArguments).text
    error = read_error(text, None, context.budget.options.rescue.extra_patterns)
    sizes = {"requestTokens": error.request_tokens, "windowTokens": error.window_tokens, "textTokens": count(text)}
    return dumps_text({"ok": True, "overflow": error.kind is not ErrorKind.OTHER, "kind": error.kind} | sizes)


def _reported(outcome: Outcome) -> str:
    return dumps_text({"ok": outcome.ok, "windowNo": outcome.window_no, "report": outcome.receipt})
