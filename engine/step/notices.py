"""What the person has to be told in a reply, where no plugin can show it."""

from itertools import takewhile

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from engine.context.budget import Source
from engine.context.events import Event, Kind, Window
from engine.operations import receipts
from engine.step.state import StepState, View
from engine.tools.notes import SAVED_TO_PROJECT
from engine.wire.listings import Server

HOW_TO_RAISE = {
    Server.OLLAMA: gettext_lazy("Raise OLLAMA_CONTEXT_LENGTH, or the context length in Ollama's settings."),
    Server.LLAMA_CPP: gettext_lazy("Raise llama-server's --ctx-size."),
    Server.LM_STUDIO: gettext_lazy("Load the model in LM Studio with a larger Context Length."),
    Server.VLLM: gettext_lazy("Raise vLLM's --max-model-len."),
    Server.OTHER: gettext_lazy("Raise the server's context length. In Ollama that is OLLAMA_CONTEXT_LENGTH."),
}


def due(state: StepState, view: View) -> str:
    """Return the line for the next reply that has text, or none."""
    cut = _of_cut(state, view.window) if view.window.excerpts else ""
    return " ".join(filter(None, (cut, _of_small_model(state, view), _of_project_write(state))))


def _of_small_model(state: StepState, view: View) -> str:
    """Say that a local server does not read all that it is sent, since it gives no error for that."""
    budget, prompt, listing = view.budget, view.injected.prompt, state.incoming.listing
    if not state.is_main or budget.source not in (Source.SERVED, Source.BOUNDED):
        return ""
    size = budget.scaled(prompt.system_tokens + prompt.tools_tokens)
    if size >= budget.forced:
        text = _("the agent's system prompt and tools take %(size)s tokens, and the model reads only about %(window)s.")
    elif state.tree.session.truncated:
        text = _("the model's server cut the last prompt to about %(window)s tokens. Windows now keep within that.")
    else:
        return ""
    advice = HOW_TO_RAISE[listing.server if listing else Server.OTHER]
    return f"{text % {'size': f'{size:,}', 'window': f'{budget.window:,}'}} {advice}"


def _of_project_write(state: StepState) -> str:
    if state.tree.session.plugin or not state.tree.session.project:
        return ""
    since = takewhile(lambda event: not _is_said(event) and not event.is_user_message, reversed(state.path))
    wrote = any(event.is_ours and event.block.text.startswith(SAVED_TO_PROJECT) for event in since)
    return receipts.project_written() if wrote else ""


def _of_cut(state: StepState, window: Window) -> str:
    """Say that the model does not get all of a request (law 5), until a reply with text has carried that."""
    events = state.tree.events
    cuts = [(events[seq], chars) for seq, chars in window.excerpts if events[seq].is_user_message]
    if not cuts or not state.is_main:
        return ""
    seq = max(event.seq for event, _chars in cuts)
    while (earlier := state.tree.windows.get(window.previous)) and seq in dict(earlier.excerpts):
        window = earlier
    if any(map(_is_said, takewhile(lambda event: event.seq > window.at, reversed(state.path)))):
        return ""
    cuts = [(event, chars) for event, chars in cuts if event.seq not in dict(earlier.excerpts if earlier else ())]
    whole = sum(len(event.block.text) for event, _chars in cuts)
    kept = sum(min(len(event.block.text), 2 * chars) for event, chars in cuts)
    if kept == whole:
        return _("your message was too large for the model, so an attachment was left out of it.")
    return _(
        "your message was too long for the model, which got its start and its end: %(kept)s of %(whole)s characters. "
        "The rest is archived, and the model can look it up."
    ) % {"kept": f"{kept:,}", "whole": f"{whole:,}"}


def _is_said(event: Event) -> bool:
    return event.is_reply and event.block.kind is Kind.TEXT and bool(event.block.text)
