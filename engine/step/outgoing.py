"""The request that goes upstream: its bytes, and what has to be archived before it leaves."""

from functools import partial
from itertools import takewhile

from engine.archive import counters, db, prompts
from engine.archive.traits import ModelKey, lessons_of
from engine.archive.tree import Tree
from engine.context import ladder
from engine.context.budget import Cap
from engine.context.events import Kind, Tag
from engine.context.mends import Defect
from engine.context.traits import with_lessons
from engine.step.state import StepState, View
from engine.wire.cache_marks import with_mark_at_end
from engine.wire.edits import output_limited, thinking_paused, without_bound_thinking
from engine.wire.mending.fixes import with_whole_characters
from engine.wire.request import Request, raw_fields

MAX_SAVED_LATER = 50  # events


def body(state: StepState, view: View) -> bytes:
    """Write the agent's request with the live window as its history."""
    request, fields = state.incoming.request, view.injected.fields
    if state.adjustments.as_it_came:
        is_bound = any(event.prefix_hash for event in state.path)  # to a prompt of ours, which this is not
        return request.body(without_bound_thinking(request, state.traits) if is_bound else None)
    history = request.protocol.HISTORY
    messages = view.rendering.messages
    ours = takewhile(lambda event: event.is_ours, reversed(view.rendering.path))
    if any(event.tag is Tag.HIDDEN for event in ours):
        messages = with_mark_at_end(request, messages)
    changes = fields | {history: fields[history] + messages}
    if limit := output_limit(state, view):
        changes |= output_limited(request, limit)
    if state.traits.thinking_leads and view.rendering.total.turn_opens_with not in (None, Kind.THOUGHT):
        changes |= thinking_paused(request)
    if state.tools_forbidden:
        changes |= raw_fields(request.protocol.FORBID_TOOLS)
    written = request.body(changes)
    return with_whole_characters(written) if state.has_mend(Defect.HALF_CHARACTER) else written


def output_limit(state: StepState, view: View) -> int:
    """Return the max_tokens to send in place of the agent's, or 0."""
    traits, budget = state.traits, view.budget
    windows = (
        traits.window_tokens if traits.counts_output else 0,
        traits.ceiling_tokens if traits.ceiling_counts_output and budget.cap_source is Cap.ACCOUNT else 0,
    )
    rooms = (ladder.output_room(window, view.used_tokens) for window in windows if window)
    limit = min(filter(None, (*rooms, state.adjustments.output_limit)), default=0)
    return limit if limit < state.incoming.request.output_limit else 0


def whole_history(key: ModelKey, request: Request) -> bytes:
    """Write the agent's request as it came, less any thinking that was bound to a window."""
    return request.body(without_bound_thinking(request, with_lessons(key.model, lessons_of(None, key), 0)))


def archive_prompt(tree: Tree, view: View) -> None:
    """Archive the system prompt and the tools as they go upstream, once for each window that they change in."""
    prompt, archived = view.injected.prompt, tree.cache.archived_prompts
    sent = view.window.number, prompt.system_hash ^ prompt.tools_hash
    if sent not in archived:
        archived.add(sent)
        tree.on_save(partial(prompts.keep, tree.session.user_id, prompt))
        tree.on_save(partial(prompts.note_use, tree.session, prompt))
        tree.on_save(partial(counters.add, {"reminder:briefing": int(bool(view.injected.tools))}))


def may_save_later(state: StepState, view: View) -> bool:
    """Whether the request's new events can be saved while the provider thinks.

    They can if they are few, none of them is left out of the request (law 1), and no other server can write.
    """
    count = state.tree.unsaved_events
    saved = state.tree.session.last_seq - count
    newest = view.rendering.events[-count:] if 0 < count <= MAX_SAVED_LATER else []
    sent = [e for e in newest if e.seq > saved and e.tag is not Tag.COMMAND and e.block.kind is not Kind.THOUGHT]
    return len(sent) == count and db.is_sqlite()
