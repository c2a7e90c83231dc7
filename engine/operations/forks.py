"""A new session whose history began in another of its user's takes a copy of the path that the two share."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

from django.db.models import QuerySet

from engine.agents.agent import Agent
from engine.archive import heads, mends, notes
from engine.archive.models import Event, Session, UsageRecord
from engine.archive.notes import Notebook
from engine.archive.placement import place
from engine.archive.tree import Tree
from engine.context import events
from engine.context.identity import has_random_id, hashed, same_content
from engine.context.message import Message
from engine.context.options import Options
from engine.context.session_matching import is_distinctive
from engine.operations import meter

KEYS_AT_ONCE = 500
NOWHERE = -1  # the place of a version that is on none of a fork's paths
MAX_LOOKALIKES = 3  # each has to be read whole


def inherit(fork: Tree, messages: Sequence[Message], agent: Agent, options: Options) -> None:
    """Copy into an empty session the longest path that its history shares with another, with windows and notes."""
    sources = Session.objects.filter(pk__in=_sources(fork.session, messages)).order_by("id")
    if shared := [(source, _shared_path(source, messages, agent, options)) for source in sources]:
        _copy(*max(shared, key=lambda pair: len(pair[1])), fork)


def _sources(session: Session, messages: Sequence[Message]) -> set[int]:
    """Find the sessions that a history may come from: by a reply, or if it was rewritten, by a head or a summary."""
    others = Event.objects.filter(session__user_id=session.user_id, key__gt=0).exclude(session=session)
    replies = [message.key for message in reversed(messages) if message.is_reply]
    opening = (each for message in takewhile(lambda p: not p.is_reply, messages) for each in message.fingerprints)
    summaries = others.filter(tag=events.Tag.SUMMARY)
    continued = heads.continued_session(session.user_id, messages)
    found = {
        *_holders(others, replies, MAX_LOOKALIKES if messages[-1].results_hash else 0),
        *_holders(summaries, list(accumulate(opening, hashed, initial=0))),
        *heads.sessions_with_reply(session.user_id, messages, 1),
        continued.pk if continued else 0,
    }
    return found - {0, session.pk}


def _holders(among: QuerySet[Event], keys: Sequence[int], lookalikes: int = 0) -> list[int]:
    """List the sessions that hold the first of these keys that any holds: the oldest, and so many of the newest."""
    for start in range(0, len(keys), KEYS_AT_ONCE):
        order = {key: i for i, key in enumerate(keys[start : start + KEYS_AT_ONCE])}
        if held := sorted((order[key], pk) for key, pk in among.filter(key__in=order).values_list("key", "session_id")):
            oldest, *others = (pk for rank, pk in held if rank == held[0][0])
            return [oldest, *others[-lookalikes:]] if lookalikes else [oldest]
    return []


def _shared_path(source: Session, messages: Sequence[Message], agent: Agent, options: Options) -> list[events.Event]:
    """Return as much of a session as a history shares. With numbered calls, two may differ only in their results."""
    original = Tree(source)  # a tree of our own, never saved, so that no two forks wait for each other's lock
    original.refresh()
    archived, end, parted = original.session.last_seq, 0, False
    for event in place(original, messages, agent, options, remember=False).path:
        if event.key and event.seq <= archived:
            block, old = event.block, original.events[event.seq].block
            if block.kind is events.Kind.RESULT and not has_random_id(block) and not same_content(block, old):
                parted = True
            elif not parted or is_distinctive([block]):
                end, parted = event.seq, False
    path = original.index.lineage(end)
    return path if _is_its_own(source, path) else []


def _is_its_own(source: Session, path: Sequence[events.Event]) -> bool:
    """Whether a path can only have come from a session, unlike a greeting that an app opens each chat with.

    It has to be distinctive, and where the gateway saw the session, to hold a reply that the model gave in it.
    """
    if not is_distinctive(
        event.block for event in path if event.block.role in (events.Role.ASSISTANT, events.Role.TOOL)
    ):
        return False
    if not source.upstream or source.forked_from:  # a log's replies are the model's, and a fork's were shown to be
        return True
    asked = set(UsageRecord.calls.filter(session=source, aside=False).values_list("seq", flat=True))
    return any(event.parent in asked and event.block.role is events.Role.ASSISTANT for event in path)


def _copy(source: Session, lineage: Sequence[events.Event], fork: Tree) -> None:
    if not lineage:
        return
    for event in lineage:
        fork.adopt(event)
    _copy_notes(source, fork)
    for row in source.windows.order_by("number"):
        if not row.at or row.at in fork.events:
            row.session = fork.session
            fork.attach(row)
    session = fork.session
    session.set_origin(forked_from=source.name)
    session.continue_from(source.continued_from)
    for provider in source.providers:
        session.use_provider(provider)
    session.move_head(lineage[-1].seq)
    mends.copy(source, session, fork.events)
    session.set_budget(source.budget_tokens)
    meter.start_at_scale(session, source.scale)
    meter.enter_window(session, fork.index.window_at(session.head).number)


def _copy_notes(source: Session, fork: Tree) -> None:
    """Copy the model's versions that lie on the fork's path, and all of a person's (law 11)."""
    places = {0, *fork.events}
    for row in notes.whole(source.notes.order_by("id")):
        if row.by_model and row.at not in places:
            continue
        place = row.at if row.place is None else row.place
        row.place = place if place in places else NOWHERE
        row.at = row.at if row.at in places else 0
        Notebook(fork).add(row)
