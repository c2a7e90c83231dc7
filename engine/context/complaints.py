"""Read from a provider's error which block it objects to, and whether sending anything else could help.

The wordings only say where to look first. A request whose error matches none is looked through all the same.
"""

import re
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

from engine.context.mends import Defect
from engine.context.overflow import ErrorKind
from engine.context.overflow.statements import statements


class Blame(Enum):
    """What an error is due to."""

    REQUEST = auto()  # something in the request, so another request may be taken
    CONTENT = auto()  # the provider's policy on what is said, which no mend may work around
    SETTING = auto()  # a field that the agent chose, and that Turnleaf leaves alone
    SERVICE = auto()  # a rate limit, a quota, a key or an outage


class Place(Struct, frozen=True):
    """Where an error points, as in `messages.3.content.1.text`."""

    message: int
    part: int | None = None
    field: str = ""


class Complaint(Struct, frozen=True):
    """What an error says, less any part of the request that it echoes."""

    text: str
    blame: Blame
    defects: tuple[Defect, ...] = ()  # that its wording fits, the likeliest first
    place: Place | None = None

    @property
    def gist(self) -> str:
        """The text less its ids and figures, to tell whether a later error is the same one."""
        return " ".join(word for word in self.text.split() if not any(map(str.isdigit, word)))

    @property
    def tool_index(self) -> int | None:
        """Which entry of the request's tools it points to, if any."""
        found = re.search(r"\btools(?:\[|\.)(\d{1,9})", self.text)
        return int(found[1]) if found else None

    @property
    def rules_out_images(self) -> bool:
        """Whether it says that the model reads no image at all, and not merely one of some kind."""
        return self.defects[:1] == (Defect.NO_IMAGES,) and not self.mentions(r"format|image/|\burls?\b|role|detail")

    def may_be_one_block(self, kind: ErrorKind) -> bool:
        """Whether an error of this kind may be about one block. An overflow is only if it names a place."""
        return kind in (ErrorKind.OTHER, ErrorKind.TOO_LARGE) or self.place is not None

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    def figures(self) -> list[int]:
        """List the numbers that it states, with sizes in bytes."""
        return [_value(match) for match in _FIGURE.finditer(_NO_FIGURE.sub(" ", self.text))]

    def limit(self, least: int, most: int) -> int | None:
        """Find the limit that it states in a range: the least figure that is worded as one, or else the least."""
        text = _NO_FIGURE.sub(" ", self.text)
        if compared := _COMPARED.search(text):
            return _value(compared) if least <= _value(compared) <= most else None
        for figures in (map(_value, _LIMIT.finditer(text)), self.figures()):
            if plausible := [figure for figure in figures if least <= figure <= most]:
                return min(plausible)
        return None


def _any_of(*shapes: str) -> re.Pattern[str]:
    """One pattern, in which `~` stands for a few more words, and a word in capitals for any of its `_TERMS`."""
    pattern = re.sub("|".join(_TERMS), lambda term: f"(?:{_TERMS[term[0]]})", "|".join(shapes))
    return re.compile(pattern.replace("~", ".{0,100}?"), re.IGNORECASE)


_TERMS = {
    "IMAGE": r"image|picture|screenshot|vision\b|multi-?modal|图片|图像",
    "FILE": r"pdf|documents?\b|\bfiles?\b|file[_ ](?:data|id)|input_file|attachment|audio|video|文件|文档",
    "OVER": r"exceed|too (?:large|big|long|many|much|wide|high)|(?:larg|great|bigg|long|small)er than"
    r"|(?:more|less) than|maximum|\bmax\b|at most|up to|limit|\bover\b|>|超过|超出|过大|过多|过长|最多|上限",
    "REFUSED": r"(?:not|n['’]t|never) (?:\w+ ){0,2}(?:support|accept|allow|enabled|available|permit)|unsupported"
    r"|unknown variant|only (?:supported|allowed|available)|不支持",
    "BROKEN": r"invalid|not (?:a )?valid|malformed|corrupt|not match|mismatch"
    r"|(?:could not|cannot|can't|unable to|failed to|error while) \w+|无效|不合法|解析|失败",
    "RESULT": r"tool[_ ]?(?:result|response|output|message)|(?:function|tool)[_ ]call[_ ]output|function response"
    r"|role\W{1,3}tool",
    "CALL": r"tool[_ ]?(?:use|call)|function[_ ]?call|\bcall[_ ]id",
    "THOUGHT": r"thinking|reasoning|thought|encrypted[_ ]content",
}

# The first row that fits is tried first.
_WORDINGS = {
    Defect.HALF_CHARACTER: _any_of(
        r"surrogate|(?:end of|invalid) (?:hex|unicode) escape|invalid (?:utf-?8|unicode)|not valid (?:utf-?8|unicode)"
    ),
    Defect.LONG_FILE: _any_of(r"\bpages?\b(?! \+)~OVER|OVER~\bpages\b(?! \+)|页数"),
    Defect.WIDE_IMAGE: _any_of(
        r"IMAGE~(?:dimension|pixel|resolution|width|height|too wide|\d ?px\b|\d ?[x×] ?\d{3}|分辨率|像素|尺寸)",
        r"(?:dimension|pixel|resolution|width|height)~IMAGE|decompression bomb",
    ),
    Defect.HEAVY_IMAGE: _any_of(
        r"IMAGE~(?:OVER|below|under)~(?:bytes|\d ?[km]i?b\b)|IMAGE~(?:bytes|\d ?[km]i?b\b|size|大小)~OVER",
        r"IMAGE\S*(?: \w+){0,3} (?:is )?too (?:large|big|long)|IMAGE\S*: string too long|IMAGE过大|OVER IMAGE size",
    ),
    Defect.TOO_MANY_IMAGES: _any_of(
        r"too (?:many|much) (?:\w+ )?(?:IMAGE|media)|(?:number|num|count) of (?:\w+ )?(?:IMAGE|media)~OVER",
        r"OVER~\b(?:\d+|one) (?:\w+ )?IMAGE|\b\d+ (?:\w+ )?IMAGE~OVER|IMAGE(?:s| count| limit|数量?) ?OVER",
        r"OVER (?:\w+ ){0,3}(?:number of (?:\w+ )?IMAGE|images\b)|only (?:\w+ ){0,2}(?:one|1|a single) IMAGE",
        r"OVER~\d+ ?张|IMAGE过多",
    ),
    Defect.IMAGE_IN_RESULT: _any_of(r"IMAGE~(?:RESULT|only allowed for)|RESULT~(?:REFUSED|must be a string)~IMAGE"),
    Defect.BAD_IMAGE: _any_of(
        r"IMAGE~(?:BROKEN|too small|format|media[_ ]type|mime|empty)|(?:BROKEN|download\w*|fetch\w*)~IMAGE",
        r"unsupported (?:IMAGE(?![_ ](?:input|url|content))|mime|media)",
    ),
    Defect.NO_IMAGES: _any_of(
        r"REFUSED~IMAGE|IMAGE~REFUSED|no endpoints~IMAGE|(?:not|n't) an? (?:IMAGE|vlm)|text[- ]only|mmproj",
        r"only (?:supports?|accepts?) text|missing data required for IMAGE",
    ),
    Defect.BAD_FILE: _any_of(r"FILE~(?:BROKEN|REFUSED|OVER|password|encrypted|no pages)|(?:BROKEN|REFUSED)~FILE"),
    Defect.STALE_REASONING: _any_of(
        r"signature~THOUGHT|THOUGHT~(?:signature|verif|decrypt|modified|expired|bound to|following item)",
        r"BROKEN~(?:signature|encrypted[_ ]content|redacted_thinking)|\brs_\w+~not found|required\W+reasoning\W+item",
        r"thinking block must contain",
    ),
    Defect.LONG_FIELD: _any_of(
        r"string~(?:too long|above_max)|too long~(?:string|field)|max(?:imum)?[_ ]?length|OVER~\d ?(?:char|字符)",
        r"length (?:less than|must be|should be)|field~OVER",
    ),
    Defect.BAD_CALL: _any_of(
        r"CALL~(?:\bids?\b|_id|name)~(?:unique|duplicate|pattern|must be a-z|too long|empty|at least 1|at most)",
        r"duplicate~(?:CALL|\bid\b)|(?:\.name|call_id|\.id)\W~(?:pattern|too long|empty)",
    ),
    Defect.BROKEN_PAIR: _any_of(r"RESULT~CALL|CALL~RESULT|CALL~(?:not found|responses)|RESULT~(?:not found|orphan)"),
    Defect.BAD_ARGUMENTS: _any_of(
        r"arguments~(?:json|BROKEN|object)|(?:BROKEN|json)~arguments|tool_?use\.input~(?:dictionary|object)",
        r"unterminated string|expecting (?:value|property name|\W+ delimiter)|extra data: line",
    ),
    Defect.EMPTY_TEXT: _any_of(
        r"non-?(?:empty|whitespace)|(?:content|text|message|part)~(?:\bempty|\bblank|at least 1 char)",
        r"empty (?:\w+ )?(?:content|text|message|string)|either content or|不能为空",
    ),
}
_SERVICE = _any_of(
    r"rate[ _-]?limit|too many requests|throttl|quota|\bcredits?\b|\bbalance|billing|afford|\b[tr]p[mdh]\b",
    r"per (?:min|sec|hour|day)|(?:usage|spend(?:ing)?) limit|please wait|(?:retry|try again) (?:later|in \d|after)",
    r"api[ _-]?key|unauthori[sz]ed|authenticat|overloaded|at capacity|temporarily|timed? ?out\b|deadline",
    r"(?:account|organi[sz]ation)~(?:disabled|suspended|deactivated)|arrearage|频率|限流|余额|额度|配额|欠费|繁忙",
)
_OUTAGE = _any_of(
    r"bad gateway|unavailable|connection|empty (?:response|reply)|(?:returned|received)~empty|(?:this|the) page\b",
    r"open files|no such file",
)
_CONTENT = _any_of(
    r"content[ _](?:management|policy|filter|moderation)|usage polic|moderation|inappropriate|flagged|safety|敏感|违规"
)
_SETTING = _any_of(
    r"max[_ ](?:completion_|output_|new_)?tokens|(?:output|completion) tokens|maximum tokens|temperature|top_[pk]\b",
    r"_penalty|logprobs|service_tier|anthropic-beta|model_not_found|(?:invalid|unknown|no such) model",
    r"model\b[^.]{0,80}(?:not found|not exist|deprecated|decommissioned)",
)
_PROMPT = _any_of(r"\btools?\b|tool[_ -]|function|system|\brole|template|jinja|alternate")
# What may make an error a refusal of the request, though its status does not say so.
_OF_OURS = _any_of(
    r"REFUSED~(?:tools|tool use|function call)|(?:tools|tool use|function call)~REFUSED|support tool use",
    r"jinja|chat[ _]template|must alternate|system message must|unexpected role",
)
_BAD_REQUEST = _any_of(r"invalid[_ ]?(?:request|argument|param|prompt)|bad[_ ]?request|validation|\b400\b")
# A subscription can answer so to a request with tools that its own agent does not have.
_EXTRA_USAGE = _any_of(r"extra usage|third-party apps|only authorized for use with")

_PLACE = re.compile(
    r"\b(?:messages|input)(?:\.?\[|\.|\W{1,4})(?P<message>\d+)\]?(?P<rest>(?:\.\w+|\.?\[\d+\])*)"
    r"|message (?:at (?:position|index) |#)?(?P<position>\d+)"
)
_PART = re.compile(r"\.content\W{1,2}(\d+)")
_NUMBER = r"(?<![\w.-])(?P<number>\d{1,3}(?:,\d{3})+|\d{1,12}(?:\.\d+)?) ?(?P<unit>[kmg](?=i?b\b))?(?![\d-])"
_FIGURE = re.compile(_NUMBER, re.IGNORECASE | re.ASCII)
_LIMIT = re.compile(rf"(?:{_TERMS['OVER']}|allowed|below|under)[^\d\n]{{0,40}}{_NUMBER}", re.IGNORECASE | re.ASCII)
_COMPARED = re.compile(rf" > ?{_NUMBER}", re.IGNORECASE | re.ASCII)
_NO_FIGURE = re.compile(
    r"\[\d+\]|line \d+ column \d+|\(char \d+\)|(?:code|status|http|error)\W{0,3}[45]\d\d\b|<\d+>|^[45]\d\d\b"
    r"|request.?id\W+\S+|https?://\S+|image \d+\b(?= failed|:)",
    re.IGNORECASE | re.MULTILINE,
)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def read_complaint(error: str, status: int | None = None) -> Complaint:
    """Read a raw error body. The status of an error inside a stream is None or 200."""
    text = "\n".join(statements(error))
    prose = text.replace("invalid_request_error", "")
    defects = [defect for defect, wording in _WORDINGS.items() if wording.search(prose)]
    if Defect.NO_IMAGES in defects and Defect.BAD_IMAGE in defects and not re.search("format|type.{0,9}image/", prose):
        defects.sort(key=lambda defect: defect is Defect.BAD_IMAGE and "unsupported image" not in prose.lower())
    blame = _blame(text, status, names_a_block=bool(defects))
    # Some servers give a bad block the status of an outage. Only what such an error plainly names is looked for.
    may_be_block = blame is Blame.SERVICE and not _is_rationed(text, status) and not _OUTAGE.search(text)
    return Complaint(text, blame, tuple(defects) if blame is Blame.REQUEST or may_be_block else (), _place(text))


@lru_cache(maxsize=512)
def message_of(error: str) -> str:
    """Pick from an error body the statement with the most words, which is the one that is meant for a person."""
    return " ".join(max(statements(error), key=lambda said: (said.count(" "), "_" not in said), default="").split())


def _blame(text: str, status: int | None, *, names_a_block: bool) -> Blame:
    if status in (400, 403) and _EXTRA_USAGE.search(text):
        return Blame.REQUEST
    if _is_rationed(text, status):
        return Blame.SERVICE
    if _CONTENT.search(text):
        return Blame.CONTENT
    if _SETTING.search(text) and not _PROMPT.search(text) and not names_a_block:
        return Blame.SETTING
    in_stream = status in (None, 200)
    refused = status in (400, 413, 415, 422) or (in_stream and _BAD_REQUEST.search(text))
    return Blame.REQUEST if refused or _OF_OURS.search(text) else Blame.SERVICE


def _is_rationed(text: str, status: int | None) -> bool:
    """Whether the provider plainly says that it is not serving now. An image's download may time out, too."""
    return status in (401, 402, 408, 429, 503, 504, 529) or bool(
        _SERVICE.search(text) and "download" not in text.lower()
    )


def _place(text: str) -> Place | None:
    if not (found := max(_PLACE.finditer(text), key=lambda match: len(match["rest"] or ""), default=None)):
        return None
    rest = found["rest"] or ""
    part, fields = _PART.match(rest), re.findall(r"[a-z_]+", rest)
    message = int((found["message"] or found["position"])[:9])
    return Place(message, int(part[1][:9]) if part else None, fields[-1] if fields else "")


def _value(figure: re.Match[str]) -> int:
    return int(float(figure["number"].replace(",", "")) * _UNITS[(figure["unit"] or "").lower()])
