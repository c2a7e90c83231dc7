"""One line of a YAML list, known by the comment at its end. A YAML library would drop comments and `!!js` tags."""

import re

EMPTY: str | None = None

_SET_ASIDE = "# Without Turnleaf: "  # before the `[]` of an empty list
_FIRST_ENTRY = re.compile(r"^( *)(?!#|---)(\S.*?)[ \t]*(?:#.*)?(?:\r?\n|\Z)", re.MULTILINE)


def get(text: str, keys: tuple[str, ...]) -> str | None:
    found = _line(keys).search(text)
    return found[1] if found else None


def put(text: str, keys: tuple[str, ...], spelled: str | None) -> str:
    """Set the entry whose comment is the key. It goes first, so that the user's entries can override it."""
    others, end = _line(keys).sub("", text), "\r\n" if "\r\n" in text else "\n"
    first = _FIRST_ENTRY.search(others)
    if spelled is None:
        return others if first else others.replace(_SET_ASIDE, "", 1)
    line = f"- {spelled}  # {keys[0]}"
    if not first:
        return f"{others}{line}{end}" if others[-1:] in ("", "\n") else f"{others}{end}{line}"
    indent, entry = first.groups()
    if not entry.startswith("-") and entry != "[]":
        raise ValueError("it must be a YAML list with a `- ` before each entry")
    return f"{others[: first.start()]}{indent}{line}{end}{_SET_ASIDE * (entry == '[]')}{others[first.start() :]}"


def meaning(spelled: str) -> object:
    return spelled.strip()


def _line(keys: tuple[str, ...]) -> re.Pattern[str]:
    """Match our line with its end. A last line that has none goes with the end of the one before."""
    line = rf"^ *-? *(.*?) *# {re.escape(keys[0])}"
    return re.compile(rf"(?:\r?\n(?=.*\Z))?{line}(?:\r?\n|\Z)", re.MULTILINE)
