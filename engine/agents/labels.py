"""Telling an agent's own text from the user's by how it starts. Each agent has a table of such rules."""

import re
from collections.abc import Callable

from engine.context.events import Directive, Label, Tag
from engine.context.standing import STATE

INJECTED, SUMMARY, COMMAND, PLAIN = Label(Tag.INJECTED), Label(Tag.SUMMARY), Label(Tag.COMMAND), Label()
STANDING = Label(Tag.STANDING)  # it adds to the earlier instructions
REMINDER = Label(Tag.INJECTED, "reminder")  # Turnleaf's word on the budget, by way of a plugin
PREFACE = Label(Tag.INJECTED, "preface")  # the next block is a report
REPORT, SLASH_COMMAND, NOTICE = (
    Label(Tag.INJECTED, directive) for directive in (Directive.REPORT, Directive.SLASH_COMMAND, Directive.NOTICE)
)
COMMAND_NAMES = "(?:turnleaf:)?(?:smart-compact|rescue|rescue-status|turnleaf)"

Rule = Label | Callable[[str], Label]

_ELEMENTS = re.compile(r"(?>\s*<([\w -]{1,40})(?: [^>\n]{0,200})?>.*?</\1>)++\s*", re.DOTALL)
_REMINDER = re.compile(r"\s*<system-reminder>\s*")


def state(topic: str) -> Label:
    """Label an instruction that the agent's next one of this topic certainly replaces."""
    return Label(Tag.STANDING, STATE + topic)


def by_line(text: str) -> Label:
    """Label an instruction whose first line names its file, and which a later one for that file replaces."""
    return state(text[:200].partition("\n")[0])


def reminder_in(text: str) -> str | None:
    """Return what a block says, if it is nothing but `<system-reminder>`s."""
    opening = _REMINDER.match(text)
    return text[opening.end() :] if opening and only_elements(text) else None


def only_elements(text: str) -> bool:
    """Whether nothing stands outside of tags. Words beside them are the user's, and so is the block."""
    return _ELEMENTS.fullmatch(text) is not None


class PrefixRules:
    """Patterns for the start of a text, tried in order and in one pass."""

    def __init__(self, table: dict[str, Rule]) -> None:
        self.rules = list(table.values())
        self.pattern = re.compile(r"\s*+(?:" + "|".join(f"({pattern})" for pattern in table) + ")")

    def label(self, text: str) -> Label | None:
        if not (match := self.pattern.match(text)):
            return None
        rule = self.rules[(match.lastindex or 1) - 1]
        return rule(text) if callable(rule) else rule


def element_label(rules: PrefixRules, text: str) -> Label | None:
    label = rules.label(text)
    return label if label and only_elements(text) else None
