"""Find emails, ID numbers and phone numbers. Each finder yields (start, end)."""

import re
from collections.abc import Iterator
from functools import cache

_DOMAIN = re.compile(r"@(?!v?\d+\.[\dx]+\.)(?:[A-Za-z0-9][A-Za-z0-9-]{0,62}+\.){1,8}(?P<top>[A-Za-z]{2,24}+)(?![0-9_])")
_MAILBOX_BACKWARDS = re.compile(r"(?:[\wÀ-ɏ%+.-]|(?<=[a-z])'(?=[a-z]\b)){0,63}[\wÀ-ɏ]", re.ASCII | re.IGNORECASE)
# icon@2x.png and getty@tty1.service are files, however much they look like mail.
_FILE_TYPE = re.compile(
    "png|jpe?g|gif|svg|webp|avif|ico|pdf|[cm]?[jt]sx?|json|s?css|html?|txt|log|py|ya?ml|toml|lock|patch|diff|tgz|gz|tar"
    "|zip|wasm|service|socket|timer|slice"
)
_LOGIN_BEFORE = re.compile(r"(?:://(?:[^\s/@]*:)?|\b(?:ssh|scp|sftp|mosh)(?: +-\w+(?: [^\s-]\S*)?)* +)\Z", re.ASCII)
_LOGIN_AFTER = re.compile(r":(?:[/~]|[\w.-]{1,99}/|[\w-]{1,99}\.git)|\(\)", re.ASCII)

# A run of digits and the marks that people put between them. Only these runs meet the slower patterns below.
_DIGITS = re.compile(r"[0-9+(](?:[ ().+-]{0,3}+[0-9]){6,}+[Xx]?")
_ALONE = r"(?<![\w/\\])(?<![0-9][.:])(?<![0-9a-f]{4}-)(?<!\d-)"
_ENDS = r"(?![\w])(?![.:-][0-9])(?!\.[a-z]{2,4}\b)"

# Province, county, a real birth date and a serial. The check digit is not tested: a mistyped number is still personal.
_ID = re.compile(
    r"(?<![\w/\\])(?<![0-9]\.)(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])\d{4}[ -]?"
    rf"(?:19|20)\d\d[ -]?(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -]?\d{{3}}[\dXx]{_ENDS}",
    re.ASCII,
)
_ANY_ID = re.compile(r"\d{17}[\dXx](?!\w)", re.ASCII)
_ID_LABEL = re.compile(r"(?:身份证|证件|id[ _]?card)[^\d\n]{0,12}\Z", re.IGNORECASE)

_MOBILE = r"1[3-9]\d(?:[ -]?\d{4}[ -]?\d{4}|\.\d{4}\.\d{4}|\d[ -]\d{3}[ -]\d{4})"
_NATIONAL_FORMS = (
    rf"(?:(?:00)?86[ -]?|\((?:00)?86\) ?)?{_MOBILE}",
    r"(?:(?:00)?86[ -]0?|0)(?:10|2\d|[3-9]\d\d)(?:-[1-9]\d{2,3}[ -]?| [2-9]\d{2,3})\d{4}(?:-\d{1,4})?",  # 010-62345678
    r"[48]00-(?:\d{3}-\d{4}|\d{4}-\d{3})|400 \d{3} \d{4}",  # Chinese service lines
    r"(?:1[ -])?\([2-9]\d\d\) ?\d{3}[ .-]\d{4}",  # North America
    r"(?:1[ .-])?[2-9]\d\d(?:-\d{3}-|\.\d{3}\.)\d{4}",
    r"\(0[1-9]\d{0,3}\)[ -]?\d{3,4}[ -]?\d{4}",  # an area code after a trunk zero, as most countries write it
    r"0[1-9]\d{1,2}(?:-\d{3,4}-|(?<!\d{4}) \d{4} )\d{4}|07\d{3} \d{6}",
    r"00[1-9]\d{0,2}[ -]\d{2,4}[ -]\d{3,4}[ -]\d{4}",
)
_NATIONAL = re.compile(
    rf"(?:{_ALONE}|(?<=\d{{11}}/))(?:{'|'.join(_NATIONAL_FORMS)}){_ENDS}",
    re.ASCII,
)
_INTERNATIONAL = re.compile(
    r"(?<![\w+])(?:\(\+[1-9]\d{0,2}\)|\+[1-9]\d{0,14}+)(?:[ ().-]{1,2}\d{1,12}+){0,6}", re.ASCII
)
_GROUP = re.compile(r"\d+")
_NOT_DIALLED = re.compile(r"\+\d+\.\d{1,9}(?:$| )|\+(?:19|20)\d\d-\d\d-\d\d|\+\d+(?:\.\d{1,3}){3}$|\+\d+(?: \d){3}")
_LABELLED = re.compile(r"(?!(?:19|20)\d\d-\d\d-)[(+]{0,2}\d(?:[ ().-]{0,2}\d){6,14}(?!\w)", re.ASCII)
_PHONE_LABEL = re.compile(
    r"(?:(?<![a-z])(?:tel|(?:tele|cell)?phone|mobile|fax|whatsapp|call me)(?:[ _]?(?:number|no))?(?: is| at| on)?"
    r"|(?:电话|手机|座机|传真|热线|致电|拨打)(?:号码?)?[是为]?)[\s\\\"':=.-]{0,6}\Z",
    re.IGNORECASE,
)
_QUANTITY_BEFORE = re.compile(
    r"(?:size|bytes|length|offset|count|total|memory|time|stamp|seed|inode|[ _]ns|[ _]ms|(?<![a-z])(?:id|run|job)"
    r"|(?-i:Id))[\s\\\"':=#]{1,6}\Z|(?:[$¥#]|\d [*/+-] )\Z",
    re.IGNORECASE,
)
_QUANTITY_AFTER = re.compile(
    r" ?(?:(?:bytes?|[kmg]i?b|b|bits|[nmµ]s|tokens|rows)\b|字节"
    r"|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b)",
    re.IGNORECASE,
)


def emails(text: str) -> Iterator[tuple[int, int]]:
    for domain in _DOMAIN.finditer(text):
        at, end = domain.span()
        mailbox = _MAILBOX_BACKWARDS.match(text[max(0, at - 64) : at][::-1])
        if not mailbox or _is_nobodys(mailbox[0][::-1], domain[0]) or _FILE_TYPE.fullmatch(domain["top"]):
            continue
        start = at - mailbox.end()
        if not _follows(_LOGIN_BEFORE, text, start, 80) and not _LOGIN_AFTER.match(text, end):
            yield start, end


def _is_nobodys(mailbox: str, domain: str) -> bool:
    """Whether an address reaches no person, as in a git remote or a commit's trailer."""
    return mailbox == "git" or "noreply" in f"{mailbox}{domain}".lower().replace("-", "")


def id_numbers(text: str) -> Iterator[tuple[int, int]]:
    for start, end in _runs(text, shortest=18):
        yield from (number.span() for number in _ID.finditer(text, start, end))
        if (number := _ANY_ID.match(text, start)) and _follows(_ID_LABEL, text, start):
            yield number.span()


def phones(text: str) -> Iterator[tuple[int, int]]:
    for start, end in _runs(text, shortest=7):
        numbers = [number.span() for number in _NATIONAL.finditer(text, start, end) if not _is_quantity(number)]
        numbers += [span for number in _INTERNATIONAL.finditer(text, start, end) if (span := _dialable(number))]
        if not numbers and _follows(_PHONE_LABEL, text, start) and (number := _LABELLED.match(text, start)):
            numbers = [number.span()]
        yield from numbers


def _runs(text: str, shortest: int) -> Iterator[tuple[int, int]]:
    """Runs of digits, each with enough of what follows to see how it ends."""
    return ((run.start(), run.end() + 6) for run in _DIGITS.finditer(text) if len(run[0]) >= shortest)


def _follows(pattern: re.Pattern[str], text: str, position: int, reach: int = 24) -> bool:
    return bool(pattern.search(text, max(0, position - reach), position))


def _is_quantity(number: re.Match[str]) -> bool:
    """Eleven bare digits may as well be a size: 16 GiB is 17179869184."""
    return number[0].isdigit() and bool(
        int(number[0]) % 2**20 == 0
        or _QUANTITY_AFTER.match(number.string, number.end())
        or _follows(_QUANTITY_BEFORE, number.string, number.start())
    )


def _dialable(number: re.Match[str]) -> tuple[int, int] | None:
    """Find the leading groups that are as long as a number in their country, so that a figure after it stays."""
    first, *rest = groups = list(_GROUP.finditer(number[0]))
    sizes = (len(first[0]),) if len(first[0]) <= 3 else (1, 2, 3)
    code = next((first[0][:size] for size in sizes if _lengths(int(first[0][:size]))), "")
    if not code or _NOT_DIALLED.match(number[0]):
        return None
    has_trunk_zero = (first[0][len(code) :] or (rest[0][0] if rest else "")).startswith("0")
    digits, end = -len(code), 0
    for group in groups:
        digits += len(group[0])
        if not _lengths(int(code)).isdisjoint((digits, digits - has_trunk_zero)):
            end = group.end()
    return (number.start(), number.start() + end) if end else None


@cache
def _lengths(code: int) -> frozenset[int]:
    """List the lengths of a country's numbers. Checking whole numbers would take seconds for a table of figures."""
    import phonenumbers  # slow to load, and few anchors need it

    region = phonenumbers.region_code_for_country_code(code)
    metadata = phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, region)
    return frozenset(metadata.general_desc.possible_length if metadata and metadata.general_desc else ())
