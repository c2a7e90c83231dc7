"""Remedies for a refusal that is about single blocks, and the same done in advance where a limit is known."""

from collections.abc import Sequence
from functools import partial

from engine.archive import mends
from engine.context import view
from engine.context.errors import ProviderError
from engine.context.mends import Change, Defect, Mend
from engine.step.refusal import Remedy
from engine.step.state import StepState
from engine.wire.mending import findings, media_findings
from engine.wire.mending.evidence import Evidence, events_at
from engine.wire.mending.fixes import with_whole_characters

HEADROOM = 4  # past a known count of images, one in so many goes at once, so that the cache seldom breaks


def mend(state: StepState, error: ProviderError, defect: Defect, *, again: bool = False) -> Remedy | None:
    """Put on trial the changes that rid the request of a defect. None if it has none, or the settings forbid it."""
    if not state.incoming.options.rescue.allows(defect) or state.goes_as_it_came:
        return None
    evidence = _evidence(state, error, again=again)
    if defect is Defect.HALF_CHARACTER:
        return _spell_whole(state, evidence)
    remedy = _try_if_different(state, defect, findings.find(defect, evidence))
    if remedy and defect in error.defects and (limits := _stated_limits(defect, evidence)):
        state.suppose(**limits)
    return remedy


def restore_thoughts(state: StepState, error: ProviderError) -> Remedy | None:
    """Send the model's own thoughts in place of copies that the agent altered."""
    if not state.incoming.options.rescue.allows(Defect.STALE_REASONING):
        return None
    return _try_if_different(state, Defect.STALE_REASONING, findings.altered_thoughts(_evidence(state, error)))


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
    traits, pictures = state.traits, _evidence(state, ProviderError()).images
    if defect is Defect.TOO_MANY_IMAGES and (count := traits.max_images) is not None and len(pictures) > count:
        return media_findings.oldest(pictures, keeping=count - count // HEADROOM)
    if defect is Defect.WIDE_IMAGE and traits.max_image_side:
        return media_findings.wider_than(pictures, traits.max_image_side)
    if defect is Defect.HEAVY_IMAGE and traits.max_image_size:
        return media_findings.heavier_than(pictures, traits.max_image_size)
    return []


def _stated_limits(defect: Defect, evidence: Evidence) -> dict[str, int]:
    if defect is Defect.NO_IMAGES:
        return {"max_images": 0} if evidence.error.rules_out_images else {}
    stated = {
        Defect.TOO_MANY_IMAGES: ("max_images", media_findings.stated_count),
        Defect.HEAVY_IMAGE: ("max_image_size", media_findings.stated_size),
        Defect.WIDE_IMAGE: ("max_image_side", media_findings.stated_side),
    }
    return {trait: limit for each, (trait, read) in stated.items() if each is defect and (limit := read(evidence))}


def _evidence(state: StepState, error: ProviderError, *, again: bool = False) -> Evidence:
    sent, protocol = state.render(), state.incoming.request.protocol
    events = view.as_sent(sent.rendering.events, sent.window)
    placed = events_at(error, protocol, sent.injected.fields[protocol.HISTORY] + sent.rendering.messages, events)
    return Evidence(error, events, state.tree.events, sent.budget.window, placed, again)


def _try_if_different(state: StepState, defect: Defect, changes: Sequence[Change]) -> Remedy | None:
    if not changes:
        return None
    before, mark = state.render().rendering.messages, state.trial.mark()
    try_out(state, defect, changes)
    if state.render().rendering.messages != before:
        return Remedy.AS_IT_IS
    state.trial.take_back(mark)
    return None


def _spell_whole(state: StepState, evidence: Evidence) -> Remedy | None:
    """Half characters are mended in the whole body, since the system prompt or an anchor may hold one too."""
    sent = b"".join([state.incoming.request.prompt_bytes, *map(bytes, state.render().rendering.messages)])
    if state.has_mend(Defect.HALF_CHARACTER) or with_whole_characters(sent) == sent:
        return None
    try_out(state, Defect.HALF_CHARACTER, findings.find(Defect.HALF_CHARACTER, evidence))
    return Remedy.AS_IT_IS


def _new_mend(state: StepState, defect: Defect, changes: Sequence[Change]) -> Mend:
    window = state.tree.index.window_at(state.last_event.seq)
    return Mend(0, state.last_event.seq, window.number, state.model, defect, tuple(changes))


def _keep(state: StepState) -> None:
    mends.add(state.tree.session, state.trial_mends)
    state.trial_mends = ()
