"""Remedies for a refusal that is about single blocks, and the same done in advance where a limit is known."""

from collections.abc import Sequence

from msgspec.structs import replace

from engine.archive import mends
from engine.context.adjustments import Adjustments
from engine.context.mends import Change, Defect, Mend
from engine.context.remedies import DOUBTFUL, MALFORMED
from engine.context.traits import Traits
from engine.step.recovery.refused import Refused
from engine.step.state import StepState
from engine.wire import mending
from engine.wire.mending import ImageLimit, RefusedRequest
from engine.wire.prompt import prompt_of

# The trait that holds a limit on images, by its defect and by whether it is only for requests with many.
IMAGE_TRAITS = {
    (Defect.TOO_MANY_IMAGES, False): "max_images",
    (Defect.NO_IMAGES, False): "max_images",
    (Defect.WIDE_IMAGE, False): "max_image_side",
    (Defect.HEAVY_IMAGE, False): "max_image_size",
    (Defect.WIDE_IMAGE, True): "max_side_of_many",
    (Defect.HEAVY_IMAGE, True): "max_size_of_many",
}


def mend(refused: Refused, *, guessed: bool = False) -> Adjustments | None:
    """Rid the request of a defect, and note the limit that the error states. None if it has no such defect."""
    state, defect = refused.state, refused.defect
    if not defect or not state.incoming.options.rescue.allows(defect) or refused.tried.as_it_came:
        return None
    request = _as_refused(refused)
    changes = mending.find(defect, request)
    if defect is Defect.HALF_CHARACTER:
        return _with_mend(refused, defect, changes) if _has_half_characters(refused) else None
    adjusted = _if_different(refused, _with_mend(refused, defect, changes, guessed=guessed)) if changes else None
    limit = mending.stated_limit(defect, request) if defect in refused.error.defects else None
    if adjusted and limit and (trait := IMAGE_TRAITS.get((defect, bool(limit.min_images)))):
        return adjusted.stating(**{trait: limit.most} | ({"many_images": limit.min_images} if limit.min_images else {}))
    return adjusted


def mend_by_guess(refused: Refused) -> Adjustments | None:
    """Mend a defect that the error does not hint at. Like any guess, that holds only while it proves to be needed."""
    return mend(_with(refused, refused.tried.inferring(needs_guessed_mends=True)), guessed=True)


def mend_as_before(refused: Refused) -> Adjustments | None:
    """Mend a defect that the provider has refused in this session before."""
    defects = dict.fromkeys(each.defect for each in reversed(refused.state.mends) if each.defect in DOUBTFUL)
    return next(filter(None, (mend_by_guess(refused._replace(defect=defect)) for defect in defects)), None)


def mend_malformed(refused: Refused) -> Adjustments | None:
    """Mend all that is malformed at once, since an error that names nothing is the same until the last is gone."""
    mended = refused
    for defect in MALFORMED:
        if adjusted := mend(mended._replace(defect=defect)):
            mended = _with(mended, adjusted)
    return None if mended is refused else mended.tried


def restore_thoughts(refused: Refused) -> Adjustments | None:
    """Send the model's own thoughts in place of copies that the agent altered."""
    if not refused.state.incoming.options.rescue.allows(Defect.STALE_REASONING):
        return None
    changes = mending.altered_thoughts(_as_refused(refused))
    return _if_different(refused, _with_mend(refused, Defect.STALE_REASONING, changes)) if changes else None


def mend_in_advance(state: StepState) -> None:
    """Mend the new images that are past a limit which this model is known to have."""
    limits, new = _image_limits(state.traits), state.tree.unsaved_events
    if not limits or not new or not any(event.block.media for event in state.path[-new:]):
        return
    spared = {seq for each in mends.mends_of(state.tree.session) if each.undone for seq in each.seqs}
    for limit in limits:
        past = mending.past_limit(limit, state.render().shown)
        changes = [change for change in past if change.seq and change.seq not in spared]
        if changes and state.incoming.options.rescue.allows(limit.defect):
            mends.add(state.tree.session, [_new_mend(state, limit.defect, changes)])
            state.save()  # before any of it is left out (law 1)


def _image_limits(traits: Traits) -> list[ImageLimit]:
    return [
        ImageLimit(defect, most, traits.many_images if of_many else 0)
        for (defect, of_many), trait in IMAGE_TRAITS.items()
        if (most := getattr(traits, trait)) is not None and (most == 0) == (defect is Defect.NO_IMAGES)
    ]


def _as_refused(refused: Refused) -> RefusedRequest:
    state, sent, error = refused.state, refused.sent, refused.error
    protocol, events = state.incoming.request.protocol, sent.shown
    located = mending.events_at(
        error, protocol, sent.injected.fields[protocol.HISTORY] + sent.rendering.messages, events
    )
    tools = {str(tool.get("name")) for tool in protocol.tools_in(prompt_of(state.incoming.request).fields)}
    return RefusedRequest(error, events, state.tree.events, sent.budget.window, located, refused.tries > 0, tools)


def _has_half_characters(refused: Refused) -> bool:
    """Whether the whole body has any, since the system prompt or an anchor may hold one too."""
    state = refused.state
    body = b"".join([state.incoming.request.prompt_bytes, *map(bytes, refused.sent.rendering.messages)])
    return not state.has_mend(Defect.HALF_CHARACTER) and mending.with_whole_characters(body) != body


def _with(refused: Refused, adjusted: Adjustments) -> Refused:
    state = refused.state.trying(adjusted)
    return refused._replace(state=state, sent=refused.sent if state.mends == refused.state.mends else state.render())


def _if_different(refused: Refused, adjusted: Adjustments) -> Adjustments | None:
    return adjusted if _with(refused, adjusted).sent.rendering.messages != refused.sent.rendering.messages else None


def _with_mend(refused: Refused, defect: Defect, changes: Sequence[Change], *, guessed: bool = False) -> Adjustments:
    new = replace(_new_mend(refused.state, defect, changes), guessed=guessed)
    return replace(refused.tried, mends=(*refused.tried.mends, new))


def _new_mend(state: StepState, defect: Defect, changes: Sequence[Change]) -> Mend:
    window = state.tree.index.window_at(state.last_event.seq)
    return Mend(0, state.last_event.seq, window.number, state.model, defect, tuple(changes))
