"""Remedies for a refusal that is about single blocks, and the same done in advance where a limit is known."""

from collections.abc import Sequence
from functools import partial

from engine.archive import mends
from engine.context import view
from engine.context.errors import ProviderError
from engine.context.mends import Change, Defect, Mend
from engine.step.refusal import Remedy
from engine.step.state import StepState
from engine.wire.mending import (
    ImageLimit,
    RefusedRequest,
    altered_thoughts,
    events_at,
    find,
    past_limit,
    stated_limit,
    with_whole_characters,
)

TRAITS = {
    Defect.TOO_MANY_IMAGES: "max_images",
    Defect.WIDE_IMAGE: "max_image_side",
    Defect.HEAVY_IMAGE: "max_image_size",
}


def mend(state: StepState, error: ProviderError, defect: Defect, *, again: bool = False) -> Remedy | None:
    """Put on trial the changes that rid the request of a defect. None if it has none, or the settings forbid it."""
    if not state.incoming.options.rescue.allows(defect) or state.goes_as_it_came:
        return None
    refused = _refused(state, error, again=again)
    if defect is Defect.HALF_CHARACTER:
        return _spell_whole(state, refused)
    remedy = _try_if_different(state, defect, find(defect, refused))
    if remedy and (limit := stated_limit(defect, refused)) and not limit.min_images:
        state.suppose(**{TRAITS.get(defect, "max_images"): limit.most})
    return remedy


def restore_thoughts(state: StepState, error: ProviderError) -> Remedy | None:
    """Send the model's own thoughts in place of copies that the agent altered."""
    if not state.incoming.options.rescue.allows(Defect.STALE_REASONING):
        return None
    return _try_if_different(state, Defect.STALE_REASONING, altered_thoughts(_refused(state, error)))


def try_out(state: StepState, defect: Defect, changes: Sequence[Change]) -> None:
    """Apply a mend to this request. It is stored only if the provider then takes it."""
    before, new = state.trial_mends, _new_mend(state, defect, changes)
    state.trial_mends = (*before, new)
    state.trial.if_refused.append(partial(setattr, state, "trial_mends", before))
    state.trial.if_taken.append(partial(_keep, state))


def by_traits(state: StepState) -> None:
    """Mend the new images that are past a limit which this model is known to have."""
    traits, new = state.traits, state.tree.unsaved_events
    if not new or (traits.max_images is None and not traits.max_image_size and not traits.max_image_side):
        return
    if not any(event.block.media for event in state.path[-new:]):
        return
    spared = {seq for mend in mends.mends_of(state.tree.session) if mend.undone for seq in mend.seqs}
    for defect in (Defect.TOO_MANY_IMAGES, Defect.WIDE_IMAGE, Defect.HEAVY_IMAGE):
        changes = [change for change in _past_limit(state, defect) if change.seq and change.seq not in spared]
        if changes and state.incoming.options.rescue.allows(defect):
            named = Defect.NO_IMAGES if traits.max_images == 0 else defect
            mends.add(state.tree.session, [_new_mend(state, named, changes)])
            state.save()  # before any of it is left out (law 1)


def _past_limit(state: StepState, defect: Defect) -> list[Change]:
    most = getattr(state.traits, TRAITS[defect])
    is_known = most is not None if defect is Defect.TOO_MANY_IMAGES else bool(most)
    return past_limit(ImageLimit(defect, most), _refused(state, ProviderError()).events) if is_known else []


def _refused(state: StepState, error: ProviderError, *, again: bool = False) -> RefusedRequest:
    sent, protocol = state.render(), state.incoming.request.protocol
    events = view.as_sent(sent.rendering.events, sent.window)
    placed = events_at(error, protocol, sent.injected.fields[protocol.HISTORY] + sent.rendering.messages, events)
    return RefusedRequest(error, events, state.tree.events, sent.budget.window, placed, again)


def _try_if_different(state: StepState, defect: Defect, changes: Sequence[Change]) -> Remedy | None:
    if not changes:
        return None
    before, mark = state.render().rendering.messages, state.trial.mark()
    try_out(state, defect, changes)
    if state.render().rendering.messages != before:
        return Remedy.AS_IT_IS
    state.trial.take_back(mark)
    return None


def _spell_whole(state: StepState, refused: RefusedRequest) -> Remedy | None:
    """Half characters are mended in the whole body, since the system prompt or an anchor may hold one too."""
    sent = b"".join([state.incoming.request.prompt_bytes, *map(bytes, state.render().rendering.messages)])
    if state.has_mend(Defect.HALF_CHARACTER) or with_whole_characters(sent) == sent:
        return None
    try_out(state, Defect.HALF_CHARACTER, find(Defect.HALF_CHARACTER, refused))
    return Remedy.AS_IT_IS


def _new_mend(state: StepState, defect: Defect, changes: Sequence[Change]) -> Mend:
    window = state.tree.index.window_at(state.last_event.seq)
    return Mend(0, state.last_event.seq, window.number, state.model, defect, tuple(changes))


def _keep(state: StepState) -> None:
    mends.add(state.tree.session, state.trial_mends)
    state.trial_mends = ()
