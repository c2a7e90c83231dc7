"""Running the model's calls to Turnleaf's tools. Whatever goes wrong, the model gets a result."""

from collections.abc import Callable

from django.utils import translation

from engine.archive import incidents
from engine.archive.tree import ConflictError
from engine.context.tokens import fitting
from engine.tools import history, notes, specs, window
from engine.tools.base import BadCallError, ToolContext

TOOLS: dict[str, Callable[[ToolContext, str], str]] = {
    specs.NOTES.name: notes.ctx_notes,
    specs.HISTORY.name: history.ctx_history,
    specs.REMAINING.name: window.get_context_remaining,
    specs.NEW_CONTEXT.name: window.new_context,
    specs.RESCUE.name: window.context_rescue,
    specs.ESTIMATE.name: window.context_rescue_estimate,
    specs.FOLD.name: window.context_rescue_fold,
}


def run_tool(context: ToolContext, name: str, arguments: str) -> str:
    """Run a tool by its own name, and return its result or an error that the model can act on."""
    try:
        with translation.override("en"):
            return TOOLS[name](context, arguments)
    except BadCallError as bad:
        return f"Error: {fitting(str(bad), 200)}"
    except ConflictError:
        raise
    except Exception as error:
        incidents.fault(f"The tool {name}", error, context.tree.session)
        return f"Error: {name} failed on Turnleaf's side ({type(error).__name__}). Carry on without it."
