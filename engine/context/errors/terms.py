"""Reduce an error's many wordings to a few terms, and read what each of its numbers stands for."""

import re
from typing import Literal, NamedTuple

_NOISE = re.compile(
    r"https?://\S+|(?:request|trace)[ _]?id\W{1,3}[\w-]+|[`'’\"*~≈]|(?<=\d),(?=\d{3}(?!\d))|(?<=\d)\.0\b", re.IGNORECASE
)
_WORD_EDGE = re.compile(r"(?<=[一-鿿])(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?=[一-鿿])")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_PUNCTUATION = str.maketrans({"，": ", ", "。": ". ", "：": ": ", "（": " (", "）": ") ", "；": "; ", "≥": ">="})
_SIMPLIFIED = str.maketrans("輸內過長訊對話歷問題數請總許詞額頻餘圖體援", "输内过长消对话历问题数请总许词额频余图体持")
_SPACE = re.compile(r"[\s_]+")
_LOOSE_SPACE = re.compile(r" (?=[:;,.)])|(?<=\() ")

# In order: each term takes its words before the next sees them. A space in a phrase also matches `_` and `-`.
TERMS = {
    # Words that only look as if they spoke of size.
    "": r"(?:invalid|malformed|parse) input(?: request)?(?=:)|input validation|(?:error|with) message|^message(?=:)"
    r"|context (?=deadline|cancel)|chat completions?"
    r"|(?:access|api|auth|bearer|invalid|unexpected|refresh|session|scanner:) token",
    "MINIMUM": r"(?:must|should|needs? to) (?:be|have|contain) (?:longer|larger|greater|more) than"
    r"|too (?:short|small|few)|(?:requires?|needs?) an? \w+ (?:longer|larger) than",
    "WINDOW": r"(?:(?:max|maximum|available|models?) ){0,3}(?:context|ctx)"
    r"(?: (?:tokens?|window|length|size|limit|len|budget|capacity))+"
    r"|(?:max|maximum|available|models?) context|max(?:imum)?(?: supported)? (?:model|seq|sequence) len(?:gth)?"
    r"|model window|n ctx(?: slot)?|num ctx|max position embeddings|max total tokens|session len(?:gth)?"
    r"|context (?:holds|allows|takes)|(?:最大)?上下文(?:窗口|长度|限制|大小)+|最大上下文|コンテキスト(?:长|ウィンドウ)",
    "LIMIT INPUT length": r"max(?:imum)?(?: allowed)? (?:input|prompt) len(?:gth)?|最大输入(?:长度)?",
    "LIMIT INPUT TOKENS": r"max(?:imum)?(?: allowed)? (?:input|prompt) tokens?",
    "OUTPUT": r"max(?:imum)? (?:new|completion|output|generated) tokens?|max_tokens(?:_to_sample)?|max gen len"
    r"|max(?:imum)? tokens you requested|n(?:um)? predict|budget tokens|completions?|outputs?|generation|to generate"
    r"|(?:new|response|reserved|reasoning|thinking) tokens|(?:thinking|reasoning) budget|prediction|输出|生成"
    r"|max(?:imum)? tokens(?=[\s(:=\d)]{1,14}(?:is|exceeds|must|cannot|should)\b(?!\W+\d))",  # as a setting
    "INPUT": r"prompts?|input ids|inputs?|messages?|conversation|history|question|n keep|keep the first"
    r"|输入|对话|会话|历史|提示词|消息|问题|入力",
    "BOUND": r"(?:must|should) (?:be|have|contain) (?:(?:less|fewer|smaller|shorter) than(?: or equal to)?"
    r"|at most|under|<=?|between|in(?: the)? range|in(?=\s[\[(]))|at most|up to"
    r"|no (?:more|longer|greater) than",
    "EXCESS": r"exceed(?:s|ed|ing)?|too (?:long|large|big|many|much)|(?:longer|larger|greater|more|bigger|higher) than"
    r"|overflow(?:s|ed)?|overlong|oversized?|surpass(?:es|ed)?|beyond|over(?= the| limit| max)|above|is full"
    r"|fill(?:s|ed)(?= the)"
    r"|(?:out of|not enough|no|insufficient) (?:room|space)|out of range"
    r"|(?:not|cannot|cant|doesnt|wont) fit|超[过出长限え]了?|过[长大多]|太[长大多]|大于",
    "LIMIT": r"max(?:imum)?|limit(?:s|ed|ation)?|allow(?:ed|s)|permitted|(?<!not )support(?:s|ed)?"
    r"|only (?:handle|accept|process|take)s?|ceiling|上限|限制|(?:最大|最多)(?:支持|允许)?",
    "TOKENS": r"tokens?|令牌(?=数)|токен\w*|토큰|トークン",
}
_TERMS = {term: rf"(?<![A-Za-z])(?:{words.replace(' ', '[ _-]')})(?![A-Za-z])" for term, words in TERMS.items()}

# `part` is one share of the input, `total` may include the output, and `floor` is where the provider stopped counting.
NumberRole = Literal["window", "limit", "input", "part", "output", "total", "floor", "decoy"]

# In order: a number takes the first role that fits it. `#` is the number, and `_` the small words that link it.
ROLES: tuple[tuple[NumberRole, str], ...] = (
    ("decoy", r"# ?(?:[kmg]i?b\b|bytes?|char|个?字|words|pixel|images|second|draft|%)"),
    ("decoy", r"\b(?:by|code|status|http|error|pos|upper bound for|batch size|min TOKENS)[ :=(]{1,3}#"),
    ("decoy", r"# TOKENS (?:EXCESS|over) (?:the \d|LIMIT\W*$)"),
    ("decoy", r"\((?!1024|2048)(?=[12]0\d\d\))#\)[ ()]*$"),  # MiniMax ends each message with its code
    ("floor", r"at least #"),
    ("input", r"#(?: TOKENS)? \+ \d+(?: TOKENS)?\)? (?:>|=|EXCESS)"),
    ("output", r"\d(?: TOKENS)? \+ #(?: TOKENS)?\)? (?:>|=|EXCESS)"),
    ("output", r"#(?: TOKENS)? (?:(?:in|for|of|from|reserved for) (?:the |your )?)?OUTPUT"),
    ("part", r"#(?: TOKENS)? (?:in|for|of|from) (?:the |your )?(?:\w+ )?(?:INPUT|functions|tools)"),
    ("total", r"WINDOW_#(?: TOKENS)?[),]* (?:>|EXCESS|BOUND WINDOW)"),
    ("total", r"(?<!/)# ?/ ?\d+ TOKENS"),
    ("limit", r"\d ?/ ?# TOKENS"),
    ("window", r"WINDOW_#"),
    ("window", r"#[ -]+(?:TOKENS )?(?:LIMIT )?WINDOW(?!_\d)"),
    ("limit", r"#[ -]+(?:INPUT )?(?:TOKENS )?(?:LIMIT|available)(?!_\d)"),
    ("window", r"WINDOW (?:of|for) [\w./:-]+ is #"),
    ("output", r"OUTPUT(?: is EXCESS)?_#"),
    ("limit", r"(?:LIMIT(?: INPUT)?|BOUND|(?:cannot|not|不能|不得)(?: be)? EXCESS)_#"),
    ("limit", r"(?:INPUT length should be|BOUND) [\[(]?[01](?:,| and) ?#"),
    ("limit", r"(?:LIMIT|WINDOW)(?:_| )(?:for|of) (?:this|the) model_#(?! >)"),
    ("input", r"# INPUT"),
    ("input", r"INPUT(?: (?:contains?|has|have|resulted in|with|is using|is))?(?: EXCESS)?_#"),
    ("limit", r"\d(?: TOKENS)?\)? >=? #(?! -)"),
    ("total", r"(?:request(?:ed| has)?|total|given|provided|contains|got|current|actual|received|found|sent)_#"),
    ("total", r"(?:当前|实际)_#"),
    ("total", r"#_\)? (?:>|EXCESS|vs|requested)"),
)
_LINK = (
    r"(?:[ :=(]|\b(?:is|of|was|are|only|just|the|a|about|approximately|estimated|to)\b"
    r"|\b(?:TOKENS|length|len|size|count|num(?:ber)?)\b|[为是数量的个]|长度){0,16}?"
)
_NUMBER = r"(?<![\w.])(?<![a-z]-)(?P<number>\d{1,9})(?!\w|\.\d)"
_ROLES = [(role, shape.replace("_", _LINK).replace("#", _NUMBER)) for role, shape in ROLES]
_OTHER_UNIT = re.compile(r"\bchar(?:acter)?s\b|\bbytes\b|字符|字节|字数|expected LIMIT length|LIMIT length of current")


class Wording(NamedTuple):
    """A pattern that is compiled only once an error is read. All of them together would slow every start."""

    pattern: str

    def search(self, text: str) -> re.Match[str] | None:
        return re.search(self.pattern, text)


def in_terms(statement: str) -> str:
    """Rewrite a statement in the classifier's terms.

    `Prompt is too long: 9,000 tokens` becomes `INPUT is EXCESS: 9000 TOKENS`.
    """
    text = _WORD_EDGE.sub(" ", _CAMEL_HUMP.sub("_", _NOISE.sub("", statement)))
    text = " ".join(text.lower().translate(_PUNCTUATION | _SIMPLIFIED).split())
    for term, words in _TERMS.items():
        text = re.sub(words, f" {term} ", text)
    return _LOOSE_SPACE.sub("", _SPACE.sub(" ", text)).strip()


def sizes_in(terms: str) -> set[int]:
    """The numbers of a statement in terms that may be counts of tokens, whatever their role."""
    return {int(number) for number in re.findall(_NUMBER, terms)} - set(numbers(terms).get("decoy", ()))


def numbers(terms: str) -> dict[NumberRole, list[int]]:
    """The token counts of a statement in terms, by role."""
    if "TOKENS" not in terms and _OTHER_UNIT.search(terms):
        return {}
    claimed: dict[int, tuple[NumberRole, int]] = {}
    for role, shape in _ROLES:
        for found in re.finditer(shape, terms):
            claimed.setdefault(found.start("number"), (role, int(found["number"])))
    by_role: dict[NumberRole, list[int]] = {}
    for role, number in claimed.values():
        by_role.setdefault(role, []).append(number)
    return by_role
