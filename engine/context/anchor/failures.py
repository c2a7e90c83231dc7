"""Whether a tool's result is a failure, and the line that says why. Most agents do not mark one."""

import re
from collections.abc import Iterator
from itertools import islice

_EDGE = 1200  # a verdict stands near the start or the end of an output
_WIDE_EDGE = 4000  # its reason may lie deeper
_EXIT = re.compile(r"""exit(?:ed with|[ _])? ?(?:code|status)"?[:= ]{1,3}(-?\d{1,3})\b""")
_CLUES = (
    *("err", "fail", "fatal", "exception", "panic", "not found", "no such", "denied", "timed out"),
    *("错误", "失败", "异常", "找不到"),
)
_REASON = re.compile(
    r"^\W{0,4}(?:[\w.]*(?:Error|Exception)\b[:)]|(?i:error|fatal|panic)(?:\[\w+\])?[:!]|FAIL(?:ED)?\b|ERROR\b)"
    r"|^npm (?:ERR!|error)|\*\*\* .{0,80}Error \d|panicked at"
    r"|[\d)]:? (?:- )?(?:fatal )?error\b(?::| [A-Z]+\d)"  # a compiler's, after the place
    r"|^\*\* \([\w.]+\) |^\d{1,3}\) (?:test|[A-Z])|^Caused by: "
    r"|: (?:command not found|No such file|[Pp]ermission denied)"
    r"|^.{0,40}(?<!\b0 )\b(?:failed|FAILED|timed out)(?:[:.!](?! 0)|$| with| after)"
    r"|^\W{0,4}(?:错误|异常)[:：](?! ?0)|^[^0]{0,12}失败(?:[:：。！](?! ?0)|$)|找不到(?:文件|模块|命令)"
)
_TALLY = re.compile(r"(?<![\w.])[1-9]\d{0,5} (?:failed|failures?|failing|errors?)\b|(?:Failures|[Ee]rrors): [1-9]")
_PLACE = re.compile(r"[\w./-]{1,200}\.\w{1,8}:\d+:(?:\d+:?)? ?(?!warning|note)[A-Za-z]")
_REFUSAL = re.compile(
    r"\W{0,3}(?:tool_use_error|error\b(?!\W{1,4}(?:null|false))|\w*(?:Error|Exception):|(?-i:E[A-Z]{4,}):|invalid\b"
    r"|could not|cannot|unable to|[\w ]{0,40}(?:failed|not found|does not exist|denied|rejected)\b(?!\")"
    r"|the user doesn't want|错误|无法|.{0,10}失败)",
    re.I,
)
_UNREADABLE = re.compile(
    r"(?i)tool_use_error|ENOENT|EISDIR|EACCES|no such file|file not found|(?:file|path) does not exist|文件不存在"
    r"|: permission denied|^error: (?:cannot|could not|failed to|unable to) (?:read|open)"
)
_VERDICT = re.compile(
    r"(?i)\b\d+ (?:\w+ )?(?:tests?|specs?|examples?"
    r"|passed|passing|failed|failures?|errors?|warnings?|problems?|issues?)\b"
    r"|\b(?:tests?(?: run)?|passed|failures|errors): +\d|\bno (?:issues|errors|problems|fixes)|\ball \w+ pass"
    r"|^(?:ok|pass|success)\b|build (?:succe|fail)|通过|成功"
)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


def tool_failed(output: str, *, shows_content: bool) -> bool:
    """Whether a tool's output reports a failure.

    Of a tool that shows files, only a short complaint about the file counts: the rest is what the file says.
    """
    if shows_content:
        return len(output) < 500 and bool(_UNREADABLE.search(output.partition("\n")[0]))
    return bool(_REFUSAL.match(output[:200]))


def command_failed(output: str) -> bool:
    """Whether a shell command's output reports a failure.

    An exit code of 0 proves nothing, since `make | tail` has one too; so the text is read as well.
    """
    if _exit_code(output) or output.startswith("<tool_use_error>"):
        return True
    return any(_REASON.search(line[:300]) or _TALLY.search(line[:300]) for line in _suspects(output, _EDGE))


def complaint(output: str) -> str:
    """Why a tool refused: it says so first."""
    return output.lstrip().partition("\n")[0].removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")


def diagnosis(output: str) -> str:
    """Why a command failed: the last line that counts failures and the first that names a cause."""
    lines = list(_suspects(output, _WIDE_EDGE))
    # "npm error" and its like only repeat that something before them failed.
    likeliest = sorted(lines, key=lambda line: line.startswith(("npm ", "make")))
    causes = islice((line for line in likeliest if _REASON.search(line[:300])), 1)
    totals = [line for line in lines[-20:] if len(line) < 150 and _TALLY.search(line)]
    if found := dict.fromkeys([*totals[-1:], *causes]):
        return " · ".join(found)
    if code := _exit_code(output):
        said = [line for line in _edges(output, _EDGE).splitlines() if line.strip() and not _EXIT.search(line.lower())]
        return f"exit {code}: {said[-1]}" if said else f"exit {code}"
    return complaint(output)


def reasons(output: str) -> str:
    """List the lines that say what is wrong, each with the two after it, which often say where and how."""
    text = _COLOUR.sub("", _edges(output, _WIDE_EDGE)).replace("\\n\\n", "\n")
    lines = [line.strip() for line in text.split("\n") if any(map(str.isalnum, line))]
    causes = [n for n, line in enumerate(lines) if _REASON.search(line[:300]) or _PLACE.match(line)]
    if not causes and len(lines) > 2:  # then the output mostly opens with its complaint, or closes with it
        causes = [len(lines) - 3] if _exit_code(output) else [0]
    told = (line for n in causes for line in (lines[n], *(line for line in lines[n + 1 : n + 3] if len(line) < 240)))
    totals = [line for line in lines if len(line) < 150 and _TALLY.search(line)]
    return "\n".join(dict.fromkeys([*totals[-1:], *told])) or diagnosis(output)


def verdict(output: str) -> str:
    """Find the last lines in which a check counts what it found."""
    lines = _COLOUR.sub("", _edges(output, _EDGE)).split("\n")
    return " · ".join([line.strip() for line in lines if _VERDICT.search(line.strip()[:200])][-2:])


def _exit_code(output: str) -> int:
    stated = _EXIT.search(f"{output[:120]}\n{output[-80:]}".lower())
    return int(stated[1]) if stated else 0


def _edges(output: str, size: int) -> str:
    """The whole lines at both ends: a line cut short could hold half of a personal detail."""
    ends = [output] if len(output) <= 2 * size else [output[:size], output[-size:]]
    if ends[0].count("\\n") > ends[0].count("\n"):  # output that is wrapped in JSON
        ends = [end.replace("\\n", "\n") for end in ends]
    return ends[0] if len(ends) == 1 else ends[0].rpartition("\n")[0] + "\n" + ends[1].partition("\n")[2]


def _suspects(output: str, size: int) -> Iterator[str]:
    """The lines worth a closer look. Searching for plain words is many times faster than any pattern."""
    text = _edges(output, size)
    lowered = text.lower()
    if clues := [clue for clue in _CLUES if clue in lowered]:
        lines = text.split("\n")
        numbers = {n for n, line in enumerate(lowered.split("\n")) for clue in clues if clue in line}
        yield from (_COLOUR.sub("", lines[n]).strip() for n in sorted(numbers))
