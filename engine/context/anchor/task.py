"""The two lines that say where the work stands: the task, and the last action."""

import re
from collections.abc import Sequence

from engine.context.anchor import phrases
from engine.context.anchor.conversation import Said
from engine.context.anchor.dialogue import last_before
from engine.context.anchor.input import HEADER
from engine.context.anchor.record import Record

_MAX_CHARS = 20_000
_MAX_BACK = 200  # requests
_ELEMENT = re.compile(r"^<([\w-]{1,40})>.*?(?:</\1>|\Z)|^\[[^\]\n]{0,80}\]$", re.S | re.M)
_TAG = re.compile(r"^</?[\w-]{1,40}>|</[\w-]{1,40}>$", re.M)


def task(record: Record, width: int) -> str:
    """Name the newest request that says what to do, what the user added since, and the first request."""
    requests = record.conversation.requests
    if not requests:
        return "none stated."
    orders = _since_the_task(requests) or requests[:1]
    main = orders[0]
    line = _named(record, main, width)
    if width < 100:
        return line
    if steers := orders[1:]:
        longest = max(steers, key=lambda said: len(said.text))  # which may be a new task, typed at an interruption
        shown = [longest] if longest is steers[-1] else [longest, steers[-1]]
        line += f" Added while you worked: {' '.join(_named(record, said, width * 2 // 3) for said in shown)}"
    elif (answer := requests[-1]) is not main and (question := _question_before(record, answer)):
        line += f" Then {_named(record, answer, 40)} (to your “{record.quote.line(question, width // 2)}”)"
    first = next((said for said in requests[:_MAX_BACK] if phrases.says_what_to_do(_gist(said))), main)
    if first.text != main.text:
        line += f" (the session began with {_named(record, first, width // 2)})"
    return line


def last_action(record: Record, width: int) -> str:
    """Name the newest call and how it ended, and the end of what the model said after it."""
    reply = next((said for said in reversed(record.conversation.replies) if said.text), None)
    if not record.actions:
        return f"[{reply.event.seq}] you said: {record.quote.ending(reply.text, width)}" if reply else "none yet."
    action = record.actions[0]
    outcome = "no result yet" if action.result is None else "failed" if action.failed else "done"
    line = f"[{action.call.seq}] {record.describe(action, min(width, 160))} ({outcome})"
    if reply and reply.event.seq > (action.result or action.call).seq and width >= 100:
        line += f"; then you said [{reply.event.seq}] {record.quote.ending(reply.text, width * 2 // 3)}"
    return line


def _since_the_task(requests: Sequence[Said]) -> list[Said]:
    """List the requests that say what to do, from the newest that began a turn."""
    orders = []
    for said in reversed((*requests[:1], *requests[1:][-_MAX_BACK:])):
        if phrases.says_what_to_do(_gist(said)):
            orders.append(said)
            if not said.mid_work:
                break
    return orders[::-1]


def _named(record: Record, said: Said, width: int) -> str:
    return f"[{said.event.seq}] {record.quote.line(_gist(said), width)}"


def _gist(said: Said) -> str:
    """Return the words that name a request: those after a pasted anchor, and outside of any markup."""
    if HEADER in said.text[:_MAX_CHARS]:
        return said.text.rpartition("\n\n")[2]
    text = said.text[:_MAX_CHARS]
    return _ELEMENT.sub("", text).strip() or _TAG.sub("", text).strip()


def _question_before(record: Record, answer: Said) -> str:
    """Find what a bare "yes" agrees to: the question with which the reply before it ended."""
    reply = last_before(record.conversation.replies, answer.event.seq)
    lines = reply.text.rsplit("\n", 6)[-6:] if reply and not reply.mid_work else []
    return next((line for line in reversed(lines) if "?" in line[:200] or "？" in line[:200]), "")
