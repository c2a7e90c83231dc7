"""Where the work stands, as far as the record states it: the task list, what was started, and what was just read."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from engine.context.anchor.abridging import as_code, as_document, as_output, from_the_start
from engine.context.anchor.actions import Action
from engine.context.anchor.arguments import Verb, readable
from engine.context.anchor.brief import assignment
from engine.context.anchor.phrases import finding
from engine.context.anchor.record import Record
from engine.context.anchor.room import QUOTED, Quotation
from engine.context.anchor.shell import Touch
from engine.context.anchor.task import latest_requests
from engine.context.events import Event, Kind

_MAX_TASKS, _MAX_JOBS = 60, 12
_LATEST_CALLS = 8  # reads among so many calls are quoted
_READS_SHARE = 0.25  # of an anchor, for whole files
_OUTLINED, _MAX_OUTLINE = 3, 1500  # the last calls whose files may be outlined, in so many characters
_NAMING_CHARS = 2000  # at the start of a text, in which a job's id counts


def tasks(record: Record) -> list[Quotation]:
    """Quote the task list with the model's own statuses, the open items first."""
    tasks = record.given.tasks
    ranked = sorted(tasks, key=lambda task: (task.status != "in_progress", task.status != "pending"))[:_MAX_TASKS]
    if not (text := "\n".join(f"- {task.status.replace('_', ' ')}: {' '.join(task.text.split())}" for task in ranked)):
        return []
    seq, is_open = max(task.seq for task in tasks), ranked[0].status in ("in_progress", "pending")
    lead = f"Your task list, as you left it at [{seq}]:\n"
    return [Quotation(0, lead, text, 4 if is_open else 0.5, 80, 4000 if is_open else 300, from_the_start)]


def intention(record: Record) -> list[Quotation]:
    """Quote the model's last remark between calls, if that is the last that was said and is quoted nowhere else."""
    conversation = record.conversation
    last = next((said for said in reversed(conversation.replies) if said.text), None)
    if not last or not last.mid_work or not record.given.leaves(last.event) or finding(last.text) == last.text:
        return []
    if any(said.event.seq > last.event.seq for said in conversation.requests[-1:]):
        return []
    lead = f"Your last words [{last.event.seq}]: {record.quote.ending(last.text, 300)}"
    return [Quotation(record.given.cut + 1, lead, weight=3)]


def jobs(record: Record) -> Iterator[Quotation]:
    """Name what was started in the background, with its id and with the last that the record says of it."""
    for action in islice((action for action in record.past if action.job), _MAX_JOBS):
        what = f"{action.tool} “{record.quote.line(assignment(action), 200)}”"
        what = what if action.verb is Verb.DELEGATE else record.describe(action)
        lead = f"[{action.seq}] Started in the background, with the id {record.quote.line(action.job, 80)}: {what}"
        freshness = record.given.freshness(action.call)
        if not (news := _newest_about(record, action)):
            yield Quotation(action.seq, lead, weight=2 * freshness)
        elif news.block.kind is not Kind.RESULT or not record.given.leaves(news):
            yield Quotation(action.seq, f"{lead}. It is last named at [{news.seq}].", weight=freshness / 2)
        else:
            lead, text = f"{lead}. It is last named at [{news.seq}]:\n", readable(news.block.text)
            yield Quotation(action.seq, lead, text, freshness, 100, 250, as_output, QUOTED)


def reads(record: Record, briefs: set[str]) -> Iterator[Quotation]:
    """Quote the files that the model has just read and not changed since, so that it need not read them again.

    Part of a file spares no reading, so one that is too long gets only an outline, and only if it is among the last.
    """
    asked = max((said.event.seq for said in latest_requests(record)[:1]), default=0)
    latest = {action.seq: rank for rank, action in enumerate(record.past[:_LATEST_CALLS]) if action.seq > asked}
    tail = (action for action in record.actions if action.seq >= record.given.cut)
    touched_since = {posixpath.basename(path) for action in tail for path, _ in action.files}
    room = int(record.given.max_chars * _READS_SHARE)
    for file in record.files:
        action, touch = file.touches[0]
        is_read = touch is Touch.READ and action.seq in latest and len(action.files) == 1 and not action.commands
        if is_read and action.output.strip() and file.path not in briefs and file.name not in touched_since:
            lead, rank = f"[{action.seq}] {record.describe(action)}\n", latest[action.seq]
            is_whole, ranking = len(action.output) <= room, as_document if file.is_document else as_code
            room -= len(action.output) * is_whole
            if is_whole or rank < _OUTLINED:
                most = 2 * len(action.output) if is_whole else _MAX_OUTLINE  # its margins count too
                yield Quotation(action.seq, lead, action.output, 4 / (4 + rank), 400, most, ranking, QUOTED)


def _newest_about(record: Record, start: Action) -> Event | None:
    """Find the newest message that names a job, or result of a call that does."""
    word = re.compile(rf"(?<![\w.-]){re.escape(start.job)}(?![\w-])")
    polls = (each for each in record.actions if each.seq > start.seq and each.verb not in (Verb.RUN, Verb.CHANGE))
    found = [each.result for each in polls if each.result and word.search(each.call.block.text, 0, _NAMING_CHARS)]
    if not start.job.isdigit():  # a number in a text may be anything
        texts = (*record.conversation.directives[-100:], *(said.event for said in record.conversation.requests[-100:]))
        found += [each for each in texts if word.search(each.block.text, 0, _NAMING_CHARS)]
    return max((event for event in found if event.seq > start.seq), key=lambda event: event.seq, default=None)
