"""Finding the session that a history continues, where the request has no id. When in doubt, there is none."""

from collections.abc import Sequence
from itertools import islice

from engine.archive.models import DistinctiveReply, Session
from engine.context.events import Role
from engine.context.identity import call_fingerprint, has_random_id
from engine.context.message import Message
from engine.context.session_matching import distinctive_fingerprint, is_distinctive

NEAR, FAR = 8, 200  # messages from a history's end. A head is mostly near, and is not looked for past FAR


def continued_session(user_id: int, messages: Sequence[Message], system_hash: int = 0) -> Session | None:
    """Find the session whose head a history runs through, or, if it was rewritten, whose newest reply it has."""
    return _by_key(user_id, messages, system_hash) or _by_reply(user_id, messages)


def sessions_with_reply(user_id: int, messages: Sequence[Message], most: int) -> list[int]:
    """List the newest sessions with no id in which the model gave this history's newest distinctive reply."""
    found = DistinctiveReply.objects.filter(hash=newest_fingerprint(messages)).values_list(
        "session_id", "session__user_id"
    )
    return sorted((pk for pk, owner in found if owner == user_id), reverse=True)[:most]


def newest_call(messages: Sequence[Message]) -> int:
    """Return the fingerprint of the newest call with a random id.

    A request leaves no other on its session: a text may be a greeting that every chat of an app starts with.
    """
    calls = (call for message in islice(reversed(messages), FAR) for call in message.calls[-1:])
    return next((call_fingerprint(call) for call in calls if has_random_id(call)), 0)


def newest_fingerprint(messages: Sequence[Message]) -> int:
    replies = (message for message in islice(reversed(messages), FAR) if message.is_reply)
    return next(filter(None, (distinctive_fingerprint(reply.blocks) for reply in replies)), 0)


def _by_key(user_id: int, messages: Sequence[Message], system_hash: int) -> Session | None:
    """Find a head from the history's first reply on, since an opening message alone proves nothing.

    Where calls are numbered, a batch of agents may be alike for several steps. The head must then be at the last reply,
    and another system prompt is a reason for doubt.
    """
    numbered = bool(messages and messages[-1].results_hash)
    positions = reversed(range(len(messages))) if numbered else range(len(messages))
    start = next((i for i in positions if messages[i].is_reply), len(messages))
    for reach in (NEAR, FAR):
        recent = messages[max(start, len(messages) - reach) :]
        depths = {key: i for i, message in enumerate(recent) for key in (message.key, message.head_key)}
        heads = _own(user_id, head_key__in=depths)
        alike = [head for head in heads if head.system_hash in (system_hash, 0)]
        if not alike and (not numbered or _has_distinctive_work(messages[: start + 1])):
            alike = heads
        if alike:
            return max(alike, key=lambda head: (depths[head.head_key], -head.pk))
    return None


def _has_distinctive_work(messages: Sequence[Message]) -> bool:
    work = (block for message in messages[-FAR:] for block in message.blocks if block.role is not Role.USER)
    return is_distinctive(work)


def _by_reply(user_id: int, messages: Sequence[Message]) -> Session | None:
    for mark in filter(None, dict.fromkeys((newest_fingerprint(messages), newest_call(messages)))):
        found = _own(user_id, head_call=mark)
        if len(found) == 1 or (found and mark == newest_call(messages)):  # only a fork shares a random id
            return min(found, key=lambda session: session.pk)
    return None


def _own(user_id: int, **lookup: object) -> list[Session]:
    """Query by a hash alone. With the user in the query too, SQLite would scan all of that user's sessions."""
    return [session for session in Session.objects.filter(**lookup) if session.user_id == user_id]
