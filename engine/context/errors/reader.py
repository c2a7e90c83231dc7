"""Turns the status and the body of a provider's error into a `ProviderError`."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from engine.context.errors import wordings
from engine.context.errors.error import Condition, Fault, Location, ProviderError
from engine.context.errors.sizes import read_sizes
from engine.context.errors.statements import statements
from engine.context.mends import Defect

_LOCATION = re.compile(
    r"\b(?:messages|input)(?:\.?\[|\.|\W{1,4})(?P<message>\d+)\]?(?P<rest>(?:\.\w+|\.?\[\d+\])*)"
    r"|message (?:at (?:position|index) |#)?(?P<position>\d+)"
)
_PART = re.compile(r"\.content\W{1,2}(\d+)")
_TOOL = re.compile(r"\btools(?:\[|\.)(\d{1,9})")


def read_error(body: str, status: int | None = None, extra_patterns: Sequence[re.Pattern[str]] = ()) -> ProviderError:
    """Read a raw error body or a stop reason. The status of an error inside a stream is None or 200.

    A match of `extra_patterns` is an overflow whatever else is said.
    """
    said = statements(body)
    text = "\n".join(said)
    location, tool = _location(said), _TOOL.search(text)
    too_many_items = location is None and tool is None and wordings.TOO_MANY_ITEMS.search(text) is not None
    defects = () if too_many_items else _defects(said)
    fault = _fault(text, status, names_a_block=bool(defects))
    # Some servers give a bad block the status of an outage. Only what such an error plainly names is looked for.
    mislabelled = fault is Fault.SERVICE and not _is_rationed(text, status) and not wordings.OUTAGE.search(text)
    if location and fault is Fault.REQUEST:
        defects = (*defects, Defect.FOREIGN_ITEM)
    rules = (rule for rule, wording in wordings.THINKING_RULES.items() if wording.search(text))
    return replace(
        read_sizes(said, status, extra_patterns),
        is_unpaid_size=wordings.UNPAID_SIZE.search(text) is not None,
        has_too_many_items=too_many_items and fault is Fault.REQUEST,
        fault=fault,
        defects=defects if fault is Fault.REQUEST or mislabelled else (),
        location=location,
        tool_index=int(tool[1]) if tool else None,
        refuses_tools=not fault.is_policy and any(map(wordings.NO_TOOLS.search, said)),
        thinking_rules=() if fault.is_policy else tuple(rules),
        condition=_condition(text),
        text=text,
        body=body,
        status=status,
    )


def _defects(said: list[str]) -> tuple[Defect, ...]:
    """List the defects that an error's code names, and then those that its prose fits."""
    prose = "\n".join(said).replace("invalid_request_error", "")
    defects = [defect for defect, wording in wordings.DEFECTS.items() if wording.search(prose)]
    if Defect.NO_IMAGES in defects and Defect.BAD_IMAGE in defects and not re.search("format|type.{0,9}image/", prose):
        defects.sort(key=lambda defect: defect is Defect.BAD_IMAGE and "unsupported image" not in prose.lower())
    if "array_above_max_length" in said:  # no text is too long, though the wording is the same
        defects = [defect for defect in defects if defect is not Defect.LONG_FIELD]
    return tuple(dict.fromkeys([*(wordings.CODES[code] for code in said if code in wordings.CODES), *defects]))


def _fault(text: str, status: int | None, *, names_a_block: bool) -> Fault:
    if status in (400, 403) and wordings.PLAN.search(text):
        return Fault.PLAN
    if _is_rationed(text, status):
        return Fault.SERVICE
    if wordings.CONTENT.search(text):
        return Fault.CONTENT
    if wordings.SETTING.search(text) and not wordings.PROMPT.search(text) and not names_a_block:
        return Fault.SETTING
    in_stream = status in (None, 200)
    refused = status in (400, 413, 415, 422) or (in_stream and wordings.BAD_REQUEST.search(text))
    return Fault.REQUEST if refused or wordings.TOOLS_OR_TEMPLATE.search(text) else Fault.SERVICE


def _is_rationed(text: str, status: int | None) -> bool:
    """Whether the provider plainly says that it is not serving now. An image's download may time out, too."""
    return status in (401, 402, 408, 429, 503, 504, 529) or bool(
        wordings.SERVICE.search(text) and "download" not in text.lower()
    )


def _condition(text: str) -> Condition | None:
    if many := wordings.MANY_IMAGES.search(text):
        return Condition(many[0], int(many["count"]) + 1 if many["count"] else 0)
    return Condition(other[0]) if (other := wordings.OTHER_CASE.search(text)) else None


def _location(said: list[str]) -> Location | None:
    """Read where an error points: by a field that holds only a path, such as `param`, or else by its longest path."""
    paths = list(filter(None, map(_LOCATION.fullmatch, said))) or _LOCATION.finditer("\n".join(said))
    if not (found := max(paths, key=lambda match: len(match["rest"] or ""), default=None)):
        return None
    rest = found["rest"] or ""
    part, fields = _PART.match(rest), re.findall(r"[a-z_]+", rest)
    message = int((found["message"] or found["position"])[:9])
    return Location(message, int(part[1][:9]) if part else None, fields[-1] if fields else "")
