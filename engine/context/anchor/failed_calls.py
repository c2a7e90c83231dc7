"""Failed calls, and whether the same thing has worked since."""

from collections.abc import Sequence

from msgspec import Struct

from engine.context.anchor.actions import Action, Goal
from engine.context.anchor.failures import complaint, diagnosis
from engine.context.anchor.verbs import Verb
from engine.context.events import Event

_RECENT = 20  # calls, after which a failure that was never tried again has stopped mattering
_RECENT_CHECK = 80  # the same for a test or a build
_NEXT_TRY = 3  # calls within which the same program, run in another way, is taken for another try
_MAX_FAILURES = 60


class Failure(Struct):
    action: Action  # the newest attempt that failed in this way
    result: Event
    reason: str
    fixed_by: Action | None  # the first attempt that worked afterwards
    is_open: bool  # whether it is how the newest attempt ended, and recent
    times: int = 1


def failed_calls(actions: Sequence[Action]) -> list[Failure]:
    """List the failures that still teach something, each once. Both lists are newest first."""
    found: dict[tuple[tuple[Goal, ...], str], Failure] = {}
    passed: dict[Goal, Action] = {}
    tried: set[tuple[Goal, ...]] = set()
    committed = False
    for age, action in enumerate(actions):
        goals = action.intent.goals
        if action.worked:
            passed.update(dict.fromkeys(goals, action))
            committed |= action.made_a_commit
        elif action.result and len(found) < _MAX_FAILURES:
            reason = (diagnosis if action.intent.commands else complaint)(action.output)
            if known := found.get((goals, reason)):
                known.times += 1
                continue
            fix = _fix(goals, passed) or _next_try(action, actions[max(age - _NEXT_TRY, 0) : age])
            is_recent = age < (_RECENT_CHECK if action.is_check else _RECENT) and not committed
            failure = Failure(action, action.result, reason, fix, not fix and is_recent and goals not in tried)
            if failure.is_open or (_teaches(action) and (fix or is_recent)):
                found[goals, reason] = failure
            tried.add(goals)
    return list(found.values())


def _fix(goals: Sequence[Goal], passed: dict[Goal, Action]) -> Action | None:
    proofs = [proof for goal in goals if (proof := passed.get(goal) or passed.get(_widened(goal)))]
    return max(proofs, key=lambda proof: proof.call.seq) if len(proofs) == len(goals) else None


def _next_try(action: Action, later: Sequence[Action]) -> Action | None:
    """Find the same program run in another way. One test that passes says nothing of another, though."""
    if action.is_check or not action.intent.commands:
        return None
    program = action.intent.goals[0][:2]
    return next((each for each in reversed(later) if each.worked and each.intent.goals[0][:2] == program), None)


def _teaches(action: Action) -> bool:
    """Whether it matters once it is past, unlike an edit that missed, a fruitless look or a one-off script."""
    if commands := action.intent.commands:
        return not all(command.is_throwaway or command.is_chore for command in commands)
    return action.intent.verb is Verb.OTHER


def _widened(goal: Goal) -> Goal:
    """Drop the paths from a goal, since a run of all the tests answers for a run of one file's."""
    return goal[:1] + tuple(word for word in goal[1:] if "/" not in word and "." not in word)
