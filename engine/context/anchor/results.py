"""Commands as they were typed, each with how its output ended. Nothing here says that one passed or was a fix."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from engine.context.anchor.abridging import as_output, from_the_start, has_trouble
from engine.context.anchor.actions import Action
from engine.context.anchor.arguments import Verb
from engine.context.anchor.record import Record
from engine.context.anchor.room import QUOTED, Quotation

_SILENCE = re.compile(r"(?i)\W{0,9}(?:ok|[\w ]{0,30}no (?:output|content))?\W{0,9}")
_MAX_RUNS = 60
_MAX_ALIKE = 3  # runs of one program and subcommand
_LATEST = 4  # calls whose output is quoted whatever they did


def runs(record: Record, quoted: Collection[int]) -> list[Quotation]:
    """Quote the newest run of each command. `quoted` are the calls that the digest has elsewhere."""
    latest = {action.seq for action in record.past[:_LATEST]}
    times = Counter(action.program for action in record.actions)
    quotations: dict[int, Quotation] = {}
    goals: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)  # by program, as are the next runs
    next_runs: dict[str, int] = {}
    for action in record.actions:
        later, again = goals[action.program], next_runs.get(action.program) if action.commands else None
        is_new = action.goal not in later and len(later) < _MAX_ALIKE and len(quotations) < _MAX_RUNS
        if is_new and action.result and action.seq < record.given.cut and action.seq not in quoted:
            quotation = _run(record, action, times[action.program], is_latest=action.seq in latest, is_last=not again)
            quotations |= {action.seq: quotation} if quotation else {}
        if again in quotations and _is_bad(action):  # without the run that followed, the trouble would seem to last
            weight = max(quotations[again].weight, 2.5 * record.given.freshness(action.call))
            quotations[again] = replace(quotations[again], weight=weight)
        if action.outcome != "stopped":
            later.add(action.goal)
            next_runs[action.program] = action.seq
    return list(quotations.values())


def _is_bad(action: Action) -> bool:
    return bool(action.outcome) or has_trouble(action.output)


def _run(record: Record, action: Action, times: int, *, is_latest: bool, is_last: bool) -> Quotation | None:
    """Weigh a call. A program that was run many `times` is part of the routine. Looks count only while the latest."""
    is_look = action.verb is Verb.SEARCH or (action.verb is Verb.RUN and not action.commands)
    if action.verb in (Verb.CHANGE, Verb.PLAN) or (action.files and (is_look or action.verb is Verb.READ)):
        if not (is_latest and action.is_doubtful):
            return None
    elif is_look and not is_latest:
        return None
    text, freshness = record.shortened(action.output[-50_000:]), record.given.freshness(action.call)
    text = "" if _SILENCE.fullmatch(text) else text
    is_bad = _is_bad(action)
    if is_latest or (is_bad and is_last and freshness > 0.85):
        weight, most = (5.0, 1500) if is_bad and is_last else (2.0, 600)
    elif action.commands and all(command.only_handles_files for command in action.commands):
        if all(command.words[0] not in ("mv", "rm") for command in action.commands):
            return None
        weight, most = freshness / 3, 120
    else:
        weight, most = freshness * (2 if times > 2 and action.commands else 1), 400 if is_bad else 120
    lead = f"[{action.seq}] {record.describe(action, 400 if is_latest else 240)}"
    ranking = as_output if action.verb is Verb.RUN else from_the_start
    return Quotation(action.seq, f"{lead}\n" if text.strip() else lead, text, weight, 80, most, ranking, QUOTED)
