"""Tell from a provider's error whether the request was too big, and read the sizes that it states."""

import re
from collections.abc import Sequence

from engine.context.errors.ceiling import ceiling_in
from engine.context.errors.error import ErrorKind, ProviderError
from engine.context.errors.terms import NumberRole, Wording, in_terms, numbers, sizes_in


def _any_of(*shapes: str) -> Wording:
    """One pattern, in which `~` stands for a few more words of the same sentence."""
    return Wording("|".join(shapes).replace("~", r"(?:(?!\. ).){0,80}?"))


MIN_WINDOW = 256  # a smaller limit counts something other than tokens
MIN_UNLABELLED = 2000  # of a number that is taken for a size though no known word says so
# An error's code outweighs its prose. These are OpenAI's, llama.cpp's, Copilot's and GitHub Models'.
OVERFLOW_CODES = frozenset(
    {"context_length_exceeded", "exceed_context_size_error", "model_max_prompt_tokens_exceeded", "tokens_limit_reached"}
)

# The tables below are written in the terms of terms.py.

# A limit on the account or the key, which a shorter history would not lift for long.
_RATIONED = _any_of(
    r"\brate[ -]*LIMIT|ratelimit|throttl|quota|\bcredits?\b|\bbalance|billing|afford|\b[io]?[tr]p[mdh]\b|concurren",
    r"EXCESS requests|(?:usage|spend(?:ing)?|plan|trial|key) LIMIT|key with a higher|please wait",
    r"\bresets? (?:in|at|on)\b|enqueued|throughput",
    r"(?:\b(?:per|this|each|an?)[ -](?:\d+ ?)?|TOKENS ?/ ?)(?:min(?:ute)?|sec(?:ond)?|hour|day|week|month)s?\b",
    r"\b(?:hourly|daily|weekly|monthly)\b|(?:retry|try again) (?:in|after) \d",
    r"频率|频繁|限流|速率|并发|余额|额度|配额|欠费|用量|每分钟|[每今当单][日天月]",
)
# A limit on one field, on one kind of attachment, or on something that is not a size.
_SOMETHING_ELSE = _any_of(
    r"\b(?:string|array|list) (?:is )?(?:EXCESS|BOUND)|(?:INPUT|tools) ?[\[.]\d",
    r"\b(?:images?|videos?|audio|media|files?|pdf|pages|pixels|description|name|id|schema|grammar|stop|url|uri|headers?"
    r"|batch|metadata|nesting|depth|items|tools|functions|logit bias)\b"
    r"(?! and| TOKENS)(?: [\w()]+){0,4} (?:EXCESS|BOUND)",
    r"(?:EXCESS|BOUND|LIMIT(?: of| number of)?) (?:\d+ )?(?:INPUT )?"
    r"(?:images?|videos?|media|files?|pdf|pages|tools|functions|items|blocks|retries|attempts|connections)",
    r"your (?:organi[sz]ation|account|subscription|free tier)|at capacity|(?:retry|try again) later|MINIMUM",
    r"timed? ?out|deadline|expir|overloaded|\bmemory\b|\bvram\b|gb peak|超时|(?:图片|图像|视频|音频|文件)~EXCESS",
)
_OVER_THE_WINDOW = _any_of(
    # llama.cpp: "the request exceeds the available context size". OpenAI: "context_length_exceeded"
    r"EXCESS~WINDOW|WINDOW~EXCESS|\bcontext (?:is |was |the )?EXCESS|EXCESS (?:the )?context\b",
    r"上下文~EXCESS|EXCESS~上下文|\d~BOUND~WINDOW|context shift(?:ing)? is disabled",
    r"(?:reached|\bhit)~WINDOW|WINDOW~(?:reached|exhausted)|\d~(?:>|\bvs\b)~WINDOW",
    # OpenAI, vLLM: "This model's maximum context length is 8192 tokens. However, …"
    r"WINDOW is \d\w* TOKENS(?: for this model)?\W*(?:however|but|you requested|$)|\bout ?of context\b",
    r"WINDOW is MINIMUM",
    r"OUTPUT must be at least 1, got -\d",  # vLLM took the input from the window, and less than nothing was left
)
_SIZE = r"(?:TOKENS|length|长度|字数)"
_OVER_A_LIMIT = _any_of(
    # Anthropic: "prompt is too long". Bedrock: "Input is too long for requested model"
    r"INPUT(?: (?:is|was|are|text|content|has|grown|become|you \w+|内容|文本))* EXCESS",
    r"(?:^长度|(?:文本|内容)(?:长度)?) EXCESS",
    # Gemini: "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)"
    rf"INPUT~{_SIZE}~(?:EXCESS|BOUND)|{_SIZE}~INPUT~EXCESS|INPUT~(?:EXCESS|BOUND)~{_SIZE}|EXCESS~INPUT {_SIZE}",
    r"(?:request|total|combined|请求|总)~(?:TOKENS~EXCESS|EXCESS~TOKENS)",
    r"TOKENS(?: count| length| LIMIT| 数量?| 长度)?(?: of \d+)? EXCESS",
    r"EXCESS~(?:TOKENS LIMIT|LIMIT TOKENS)|EXCESS (?:total )?TOKENS|TOKENS LIMIT reached",
    r"INPUT (?:TOKENS|characters|length) LIMIT is \d|INPUT BOUND \d+ characters|LIMIT INPUT characters is \d",
    # DashScope: "Range of input length should be [1, 30720]"
    # GitHub Models: "Request body too large for gpt-4.1 model. Max size: 8000 tokens"
    r"request body EXCESS.{0,80}LIMIT size: \d+ TOKENS",
    r"range of INPUT length|LIMIT length of (?:the |current )?INPUT|INPUT: expected LIMIT length",
    r"(?:reduce the length of|shorten) (?:the|your) INPUT",
)
# These outweigh the words of a limit on one field: the "string" is the whole body, as a JSON parser met it.
_BODY_AS_A_STRING = _any_of(
    r"(?:string|document)(?: value)? length \(\d{7,}\) EXCESS", r"cannot create a string EXCESS 0x"
)
_OVER_THE_BYTES = _any_of(
    # nginx: "413 Request Entity Too Large". Gemini: "Request payload size exceeds the limit: 20971520 bytes"
    r"\b(?:request|payload|body|entity|content)(?: (?:body|size|length|is|was))* EXCESS",
    r"(?:EXCESS|LIMIT)~(?:\bbytes\b|\d ?[kmg]i?b\b|\b(?:body|payload)\b)|\b(?:bytes|body)\b~EXCESS",
    r"content[ -]length~EXCESS~\d|total INPUT size~EXCESS|请求体~EXCESS",
    r"(?:request|payload|body|请求)~(?:BOUND|LIMIT)~\d ?[kmg]i?b\b|total (?:\w+ )?bytes: \d+ > \d",
    r"received INPUT EXCESS LIMIT",  # gRPC's
)
_BYTES = _any_of(r"bytes|payload|body|entity|\d{5}")  # "content length" alone may count anything
# What is too big is a setting: the reply's length alone, or the window that was asked for.
_SETTING_TOO_BIG = _any_of(
    r"^(?!.*(?:INPUT|at least 1, got -|(?:total|request) TOKENS|reached WINDOW)).*OUTPUT~(?:EXCESS|BOUND)",
    r"^(?!.*INPUT).*(?:EXCESS|BOUND)~OUTPUT|(?:requested|specified) WINDOW~EXCESS",
    r"^(?!.*INPUT).*WINDOW~EXCESS~(?:kv cache|vram|memory)",
)
_NOT_THE_INPUT = _any_of(r"OUTPUT|MINIMUM|minimum|at least|cach(?:ing|ed)|embedding|vocab|TOKENS ids?\b|index")
# Anthropic: "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000"
_INPUT_AND_OUTPUT = _any_of(r"INPUT~(?:\+|\band\b|\bplus\b|[和与加])~OUTPUT|OUTPUT~(?:\+|\bplus\b|\band\b)~INPUT")


def read_sizes(said: Sequence[str], status: int | None, extra_patterns: Sequence[re.Pattern[str]]) -> ProviderError:
    """Read the kind and the sizes from an error's statements."""
    terms = [in_terms(statement) for statement in said]
    if any(pattern.search(statement) for pattern in extra_patterns for statement in said):
        return _measured(terms)
    kind = ErrorKind.OVERFLOW if OVERFLOW_CODES.intersection(said) and not ceiling_in(said) else _kind(terms, status)
    return _measured(terms) if kind is ErrorKind.OVERFLOW else ProviderError(kind, ceiling=ceiling_in(said))


def _kind(terms: list[str], status: int | None) -> ErrorKind:
    """Take the first sign that the error shows. The surest are listed first."""
    about_input = [statement for statement in terms if not _SETTING_TOO_BIG.search(statement)]

    def says(pattern: Wording, among: list[str] = terms) -> bool:
        return any(map(pattern.search, among))

    in_tokens = any("TOKENS" in statement for statement in terms)
    in_bytes = says(_OVER_THE_BYTES, about_input) and not in_tokens
    # Gateways give an overflow a rate limit's status and code, but cannot take away its arithmetic.
    plain = [statement for statement in about_input if "WINDOW" in statement and not _RATIONED.search(statement)]
    signs = (
        (_adds_up_to_overflow(plain), ErrorKind.OVERFLOW),
        (status in (401, 402) or says(_RATIONED), ErrorKind.OTHER),
        (says(_OVER_THE_WINDOW, about_input), ErrorKind.OVERFLOW),
        (says(_BODY_AS_A_STRING), ErrorKind.TOO_LARGE),
        (status in (403, 408, 429, 504) or says(_SOMETHING_ELSE), ErrorKind.OTHER),
        (in_bytes and (says(_BYTES) or not says(_OVER_A_LIMIT, about_input)), ErrorKind.TOO_LARGE),
        (says(_OVER_A_LIMIT, about_input) or _adds_up_to_overflow(about_input), ErrorKind.OVERFLOW),
        (about_input == terms and _size_and_limit(terms) is not None, ErrorKind.OVERFLOW),
        (status == 413 and about_input == terms, ErrorKind.TOO_LARGE),
    )
    return next((kind for found, kind in signs if found), ErrorKind.OTHER)


def _adds_up_to_overflow(terms: list[str]) -> bool:
    """Whether the stated sizes show an overflow.

    Some errors only state the two sizes, and leave the comparison to the reader.
    """
    if not any("TOKENS" in statement or "WINDOW" in statement or "INPUT length" in statement for statement in terms):
        return False
    sizes = _measured(terms)
    request, window = sizes.request_tokens, sizes.window_tokens
    return sizes.kind is ErrorKind.OUTPUT_RESERVE or bool(request and window and request > window)


def _size_and_limit(terms: list[str]) -> tuple[int, int] | None:
    """Read an overflow in unknown words: it speaks of tokens, and has just two sizes, of which the smaller is round."""
    said = [statement for statement in terms if re.search("TOKENS|WINDOW|sequence length", statement)]
    sizes = {size for statement in said for size in sizes_in(statement) if size >= MIN_UNLABELLED}
    if len(sizes) != 2 or any(map(_NOT_THE_INPUT.search, said)):
        return None
    limit, size = sorted(sizes)
    return (size, limit) if limit % 1024 == 0 or limit % 1000 == 0 else None


def _measured(terms: list[str]) -> ProviderError:
    """Read the sizes of a request known to be too big. The first statement to fill a role is believed."""
    stated: dict[NumberRole, list[int]] = {}
    for statement in terms:
        stated = numbers(statement) | stated
    limits = {size for size in stated.get("window") or stated.get("limit", []) if size >= MIN_WINDOW}
    window = limits.pop() if len(limits) == 1 else None
    output = stated.get("output", [0])[0]
    summed = any(map(_INPUT_AND_OUTPUT.search, terms))
    request = _input_size(stated, output, summed)
    if not (request and window) and (pair := _size_and_limit(terms)) and window in (None, pair[1]):
        request, window = pair
    reserve_tips_it = bool(request and window and request < window <= request + output)
    kind = ErrorKind.OUTPUT_RESERVE if reserve_tips_it else ErrorKind.OVERFLOW
    if not reserve_tips_it and request and request < MIN_WINDOW:
        request = None  # nothing so small overflows, so it was some other number
    return ProviderError(kind, request, window, counts_output=summed or bool(output and window))


def _input_size(stated: dict[NumberRole, list[int]], output: int, summed: bool) -> int | None:
    if "floor" in stated:
        return None
    # A total that includes an unstated reserve says nothing of the input.
    from_total = stated["total"][0] - output if "total" in stated and (output or not summed) else 0
    size = sum(stated.get("part", [])) or stated.get("input", [0])[0] or from_total
    return size if size > 0 else None
