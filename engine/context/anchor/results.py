"""How things turned out: failures with their fixes, the latest run of each command, and what was last looked at."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, takewhile

from engine.context.anchor.abridging import as_reply, by_ends, from_the_start
from engine.context.anchor.actions import Action, Goal
from engine.context.anchor.arguments import readable
from engine.context.anchor.failed_calls import Failure
from engine.context.anchor.failures import reasons, verdict
from engine.context.anchor.record import Record
from engine.context.anchor.room import Quotation
from engine.context.anchor.shell import Touch
from engine.context.anchor.verbs import Verb

_SILENCE = re.compile(r"(?i)\W{0,9}(?:ok|[\w ]{0,30}no (?:output|content))?\W{0,9}")
_MAX_RUNS = 60
_MAX_ALIKE = 2  # runs of one program and subcommand
_LATEST = 4  # calls whose output is quoted whatever they did
_SHORT_OUTPUT = 400  # an earlier look is quoted only if its answer was this short


def failures(record: Record, found: Sequence[Failure]) -> Iterator[Quotation]:
    """Quote each failure with its cause, and with what made it work."""
    fixes = set()
    for failure in found:
        action, result, fix = failure.action, failure.result, failure.fixed_by
        if not record.given.leaves(result):
            continue
        times = f" {failure.times} times" if failure.times > 1 else ""
        how = f" ({_fix(record, failure)})" if fix and fix.call.seq not in fixes else ""
        fixes.add(fix.call.seq if fix else 0)
        text = reasons(action.output) if action.intent.commands else failure.reason
        weight = record.given.freshness(result) * (6 if failure.is_open else 1)
        lead = f"[{result.seq}] {record.describe(action, 120)} failed{times}{how}:\n"
        yield Quotation(result.seq, lead, text, weight, 100, 2500 if failure.is_open else 500, from_the_start, "> ")


def runs(record: Record, quoted: Collection[int]) -> Iterator[Quotation]:
    """Quote the newest run of each command that worked. `quoted` are the calls that the digest has elsewhere."""
    worked = (action for action in record.past if action.worked and action.call.seq not in quoted)
    return islice(filter(None, (_run(record, action) for action in _distinct(worked))), _MAX_RUNS)


def _distinct(actions: Iterator[Action]) -> Iterator[Action]:
    seen: set[tuple[Goal, ...]] = set()
    alike: Counter[Goal] = Counter()
    for action in actions:
        intent = action.intent
        if intent.goals not in seen and alike[kind := intent.goals[0][:2]] < _MAX_ALIKE + action.is_check:
            seen.add(intent.goals)
            alike[kind] += 1
            yield action


def _run(record: Record, action: Action) -> Quotation | None:
    intent, seq, freshness = action.intent, action.call.seq, record.given.freshness(action.call)
    is_chore = bool(intent.commands) and all(command.is_chore or command.commits for command in intent.commands)
    if intent.verb in (Verb.CHANGE, Verb.PLAN, Verb.DELEGATE) or is_chore:
        return None
    is_latest = any(action is latest for latest in record.past[:_LATEST])
    only_looks = not intent.commands and (intent.verb in (Verb.RUN, Verb.SEARCH) or bool(intent.files))
    is_fact = intent.verb is Verb.RUN and len(action.output) < _SHORT_OUTPUT and not _is_outdated(record, action)
    text = record.shortened(readable(action.output)[-50_000:]).strip()
    text = "" if _SILENCE.fullmatch(text) else text
    if only_looks and not is_latest and not (is_fact and text):
        return None
    lead = f"[{seq}] {record.describe(action, 200)}{_folder(record, action)}"
    if action.is_check:
        counts, last_line = verdict(text), text.rpartition("\n")[2]
        outcome = " passed" if counts or not text else " ended with"
        return Quotation(seq, lead + outcome + ": " * bool(text), counts or last_line, 4 * freshness, 100, 300)
    is_minor = only_looks or intent.files or any(command.is_throwaway for command in intent.commands)
    weight = 2 if is_latest else freshness / 3 if is_minor else freshness
    ranking = by_ends if intent.verb is Verb.RUN else as_reply
    most = 1000 if is_latest or intent.verb is not Verb.RUN else 400
    return Quotation(seq, f"{lead}:\n" if text else lead, text, weight, 120, most, ranking, "> ")


def _is_outdated(record: Record, look: Action) -> bool:
    """Whether a look was at a file that has changed since."""
    later = takewhile(lambda file: file.event.seq > look.call.seq, record.files)
    return any(file.touch is not Touch.READ and file.name in look.intent.subject for file in later)


def _folder(record: Record, action: Action) -> str:
    folder = action.intent.commands[0].folder if action.intent.commands else ""
    return f" in {record.line(f'{folder}/', 120)}" if folder else ""


def _fix(record: Record, failure: Failure) -> str:
    """Say what worked in the end, and which files were changed on the way."""
    fix = failure.fixed_by or failure.action
    between = range(failure.result.seq, fix.call.seq)
    edited = [
        file.name
        for file in record.files
        if any(touch is Touch.CHANGED and action.call.seq in between for action, touch in file.touches)
    ]
    other = "" if fix.intent.subject == failure.action.intent.subject else f" as {record.describe(fix, 120)}"
    after = f" after changes to {record.quote.line(', '.join(edited), 100)}" if edited else ""
    return f"it worked at [{fix.call.seq}]{other}{after}"
