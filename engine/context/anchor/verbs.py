"""What a tool is for, by the words of its name."""

from enum import Enum
from functools import lru_cache

from engine.context.anchor.arguments import name_words


class Verb(Enum):
    PLAN = "plan"
    DELEGATE = "delegate"
    CHANGE = "change"
    SEARCH = "search"
    READ = "read"
    RUN = "run"
    OTHER = "other"


# The first row that holds a word of a tool's name gives its verb.
_VERBS = {
    Verb.PLAN: {"todo", "todos", "todowrite", "todoread", "plan"},
    Verb.CHANGE: {"edit", "editor", "multiedit", "write", "create", "patch", "replace", "insert", "append", "save"}
    | {"update", "delete", "remove", "move", "rename", "diff"},
    Verb.SEARCH: {"grep", "glob", "find", "search", "ls", "list"},
    Verb.READ: {"read", "view", "cat", "open", "get", "fetch", "webfetch"},
    Verb.DELEGATE: {"task", "agent", "agents", "subagent", "spawn", "delegate"},
}


@lru_cache(maxsize=256)
def verb_of(tool: str) -> Verb:
    return next((verb for verb, names in _VERBS.items() if name_words(tool) & names), Verb.OTHER)


def is_briefing(tool: str) -> bool:
    """Whether a tool takes a plan or an assignment, which matter for longer than other calls."""
    return verb_of(tool) in (Verb.PLAN, Verb.DELEGATE)
