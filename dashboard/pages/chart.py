"""The sawtooth: the tokens of each step, with a drop wherever a window opened."""

from collections import deque
from collections.abc import Iterable, Iterator
from math import floor, log10

from django.db.models import Count, F, Max, Min
from django.db.models.functions import Coalesce
from msgspec import Struct

from dashboard.pages.words import percent
from engine.archive.models import Session, Window
from engine.context.budget import Budget

WINDOWS = 40  # the newest ones; more teeth than this cannot be told apart
POINTS = 300  # a longer session is thinned to about so many, each the peak of its steps
MIN_STEPS = 12  # the axis of a young session, so that its first steps do not fill the chart
HEADROOM = 1.06
FLATTEST = 2  # the axis ends at so many times the peak, where the window is larger still
NUMBER_ROOM, WORDS_ROOM = 0.07, 0.19  # the share of the width that a drop's label needs


class Point(Struct, frozen=True):
    step: int
    tokens: int
    cached: int = 0
    window: int = 0
    time: float = 0


class Drop(Struct, frozen=True):
    window: Window
    x: str
    y: str
    numbered: bool
    worded: bool


class Chart(Struct, frozen=True):
    """Places are percentages of the plot, and shapes are points in a box of 1000 by 1000."""

    line: str
    area: str
    cached: str
    drops: list[Drop]
    grid: list[tuple[int, str]]
    ticks: list[tuple[int, str]]
    forced: str  # empty if that is above the plot
    now: tuple[str, str]


class Axes(Struct, frozen=True):
    first: int
    steps: int
    top: int

    def x(self, step: int) -> str:
        return percent(step - self.first, self.steps)

    def y(self, tokens: int) -> str:
        return percent(max(0, self.top - tokens), self.top)

    def shape(self, heights: Iterable[tuple[int, int]]) -> str:
        places = (((step - self.first) / self.steps, max(0, 1 - tokens / self.top)) for step, tokens in heights)
        return " ".join(f"{1000 * x:.1f},{1000 * y:.1f}" for x, y in places)


def draw(session: Session, budget: Budget) -> Chart | None:
    windows = list(session.windows.order_by("-number").defer("body")[:WINDOWS])[::-1]
    oldest = windows[0].number if len(windows) == WINDOWS else 1
    if not (steps := _thinned(session, oldest)):
        return None
    opened = [window for window in windows if window.number >= min(point.window for point in steps)]
    points, drops = _joined(steps, opened, session.usage_records.filter(window__lt=oldest).count())
    first, last = points[0].step, points[-1].step
    peak = max(point.tokens for point in steps)  # a refused request may run off the top
    top = max(1, peak, session.used_tokens, min(budget.size, FLATTEST * peak))
    axes = Axes(first, max(last - first, MIN_STEPS), round(top * HEADROOM))
    line, ground = [(point.step, point.tokens) for point in points], [(last, 0), (first, 0)]
    return Chart(
        line=axes.shape(line),
        area=axes.shape(line + ground),
        cached=axes.shape([(point.step, point.cached) for point in points] + ground),
        drops=list(_labelled(drops, axes)),
        grid=[(tokens, axes.y(tokens)) for tokens in _round_numbers(0, axes.top, 4)],
        ticks=[(step, axes.x(step)) for step in _round_numbers(first, first + axes.steps, 10)],
        forced=axes.y(budget.forced) if budget.forced <= top else "",
        now=(axes.x(last), axes.y(session.used_tokens)),
    )


def _thinned(session: Session, oldest: int) -> list[Point]:
    """Reduce the records to few enough points, in order of time. Here a `step` is how many a point stands for."""
    usage_records = session.usage_records.filter(window__gte=oldest)
    begin = usage_records.order_by("pk").values_list("seq", flat=True).first() or 0
    stride = (session.last_seq - begin) // POINTS + 1
    buckets = usage_records.values("window", bucket=F("seq") / stride)
    peaks = buckets.annotate(steps=Count("pk"), peak=Max(Coalesce("input", "estimated")), hit=Max("cached"))
    in_order = peaks.annotate(began=Min("time"), first=Min("pk")).order_by("began", "first")
    return [Point(row["steps"], row["peak"], row["hit"], row["window"], row["began"]) for row in in_order]


def _joined(steps: list[Point], opened: list[Window], step: int) -> tuple[list[Point], list[tuple[int, Window]]]:
    """Join the steps into one line, and find the step at which each window opened. A rewind may go back to any."""
    points: list[Point] = []
    drops, waiting = [], deque(opened)
    for point in (*steps, None):
        while waiting and (not point or _opened_before(waiting[0], point)):
            drops.append((step + 1, window := waiting.popleft()))
            points = points or [Point(step, window.tokens_before)]  # as when a session arrives stuck
            points += [Point(step + 1, window.tokens_before, points[-1].cached), Point(step + 1, window.tokens_after)]
        if point:
            step += point.step
            points.append(Point(step, point.tokens, point.cached))
    return points, drops


def _opened_before(window: Window, point: Point) -> bool:
    return window.number <= point.window or window.created.timestamp() < point.time


def _labelled(drops: list[tuple[int, Window]], axes: Axes) -> Iterator[Drop]:
    """Label the drops, newest first. A label stands to the left of its drop, and only where it has room."""
    labelled = axes.first + 2 * axes.steps
    for (step, window), before in zip(drops[::-1], [*(at for at, _ in drops[-2::-1]), axes.first], strict=False):
        numbered = labelled - step >= NUMBER_ROOM * axes.steps
        labelled = step if numbered else labelled
        worded = step - before >= WORDS_ROOM * axes.steps
        yield Drop(window, axes.x(step), axes.y(window.tokens_before), numbered, worded)


def _round_numbers(low: int, high: int, most: int) -> range:
    """Multiples of 1, 2 or 5 times a power of ten, which cut the span into at most so many parts."""
    least = max(1, (high - low) / most)
    unit = 10 ** floor(log10(least))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return range(low + -low % gap, high + 1, gap)
