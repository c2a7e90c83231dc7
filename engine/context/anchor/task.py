"""The two lines that say where the work stands: the user's latest words, and the last action."""

from engine.context.anchor.conversation import Said
from engine.context.anchor.phrases import is_brief
from engine.context.anchor.record import Record
from engine.context.events import ANCHOR_HEADER

_MAX_BACK = 50  # requests


def task(record: Record, width: int) -> str:
    """Quote the request that began the latest work, and what the user has said since."""
    if not (requests := latest_requests(record)):
        return "none stated."
    main, *later = requests
    line = _named(record, main, width)
    if width < 100 or not later:
        return line
    # The longest may be a new task that was typed at an interruption.
    shown = [said for said in later if said is later[-1] or said is max(later, key=lambda said: len(said.text))]
    return line + "".join(f" · later {_named(record, said, width * 2 // 3)}" for said in shown)


def last_action(record: Record, width: int) -> str:
    """Name the newest call, and quote the end of what the model said after it."""
    reply = next((said for said in reversed(record.conversation.replies) if said.text), None)
    if not record.actions:
        return f"[{reply.event.seq}] you said: {record.quote.ending(reply.text, width)}" if reply else "none yet."
    action = record.actions[0]
    line = f"[{action.seq}] {record.describe(action, min(width, 160))}{'' if action.result else ' (no result)'}"
    if reply and reply.event.seq > (action.result or action.call).seq and width >= 100:
        line += f"; then you said [{reply.event.seq}] {record.quote.ending(reply.text, width * 2 // 3)}"
    return line


def latest_requests(record: Record) -> list[Said]:
    """List the user's words from the newest that began a turn and are more than a word or two."""
    requests = [said for said in record.conversation.requests if said.certain][-_MAX_BACK:]
    starts = (n for n in reversed(range(len(requests))) if not requests[n].mid_work and not is_brief(requests[n].text))
    return requests[next(starts, 0) :]


def _named(record: Record, said: Said, width: int) -> str:
    """Quote a request, and say where the model ended its turn on it, so that an old one does not pass for open."""
    seq, conversation = said.event.seq, record.conversation
    follows_pasted_anchor = ANCHOR_HEADER in said.text[:20_000]
    text = said.text.rpartition("\n\n")[2] if follows_pasted_anchor else said.text
    later = (each.event.seq for each in conversation.requests if each.event.seq > seq)
    reply = conversation.reply_before(next(later, record.given.path[-1].seq + 1))
    is_answered = reply and reply.event.seq > seq and not reply.mid_work and width >= 100
    answered = f" (you replied at [{reply.event.seq}])" if reply and is_answered else ""
    return f"[{seq}] {record.quote.line(text, width)}{answered}"
