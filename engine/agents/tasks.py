"""Reading the task list that an agent keeps with one of its tools."""

from collections.abc import Iterable, Sequence

from engine.context.events import Event, Kind, Task
from engine.wire.codec import object_in

STATUSES = {"in_progress": "in_progress", "completed": "completed", "cancelled": "cancelled"}


def task(text: object, status: object, seq: int) -> Task:
    return Task(str(text), STATUSES.get(str(status), "pending"), seq)


def newest_list(tool: str, path: Sequence[Event], *, items: str = "todos", text: str = "content") -> list[Task]:
    """Read the newest list of a tool that takes it whole. A call that the agent turned down does not count."""
    failed = set()
    for event in reversed(path):
        block = event.block
        if block.failed:
            failed.add(block.call_id)
        elif block.name == tool and block.kind is Kind.CALL and block.call_id not in failed:
            listed = (object_in(block.text) or {}).get(items)
            if isinstance(listed, list):
                rows = (row for row in listed if isinstance(row, dict) and row.get(text))
                return [task(row[text], row.get("status"), event.seq) for row in rows]
    return []


def newest(lists: Iterable[list[Task]]) -> list[Task]:
    """Choose, of the lists that different tools keep, the one that was changed last."""
    return max(lists, key=lambda tasks: max((each.seq for each in tasks), default=0))
