"""What an error body itself says, without its wrapping and without the request that it may echo."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

MAX_BODY = 4_000_000  # characters; the rest of a longer body is not read
MAX_PIECES = 100_000  # strings, numbers and brackets read from one body
MAX_NESTING = 4  # a gateway quotes the provider's JSON in a string, and may be behind another
MAX_STATEMENT = 2_000
MAX_STATEMENTS = 24

# Not a JSON parser, since bodies come cut short, inside prose or SSE frames, and as Python's repr.
_OBJECT = re.compile(r"""\{\s{0,99}["']""")
_PIECE = re.compile(
    r"""(?P<string>"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)(?P<colon>\s{0,9}:)?|(?P<number>\d++)|[\[\]{}]""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_ECHO_KEY = re.compile(
    r"inputs?|instructions|system|prompt|messages|contents?|tools|output|text|arguments|value|ctx|usage"
    r"|request(?:_?body)?|payload|failed_generation|flagged_input|headers",
    re.IGNORECASE,
)
_SPEAKING_KEY = re.compile(r"err|mess|msg|detail|code|type|reason|raw|cause|desc|title|status|body|data|^param$", re.I)
_SIZE_KEY = re.compile(
    r"n_ctx|(?:n_|max_)?(?:prompt|input)_tokens|(?:max_)?context_(?:length|window)|max_model_len|token_?(?:count|limit)",
    re.IGNORECASE,
)
_ECHO = re.compile(
    r"""input_value=.{0,999}?(?=, input_type|$)"""
    r"""|\b(?:value|got|received|input|string|variant|role|argument)[:= ]{1,3}"""
    r"""(?:'[^']* [^']*'|"[^"]* [^"]*"|`[^`]* [^`]*`)""",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"<(style|script)\b[^<]*+|</?[a-zA-Z!][^<>]{0,300}+>|^(?:event: ?\S*|data:)", re.MULTILINE)


def statements(body: str) -> list[str]:
    """The messages and codes of an error, each once."""
    said = filter(None, map(_clean, _read(body[:MAX_BODY], MAX_NESTING, iter(range(MAX_PIECES)))))
    return list(islice(dict.fromkeys(said), MAX_STATEMENTS))


@lru_cache(maxsize=512)
def message_of(error: str) -> str:
    """Pick from an error body the statement with the most words, which is the one that is meant for a person."""
    return " ".join(max(statements(error), key=lambda said: (said.count(" "), "_" not in said), default="").split())


def _read(text: str, nesting: int, allowance: Iterator[int]) -> Iterator[str]:
    done = 0
    while opening := _OBJECT.search(text, done):
        yield text[done : opening.start()]
        done = len(text)
        for value, end in _values(text, opening.start(), allowance):
            if end:
                done = end
            elif nesting:
                yield from _read(value, nesting - 1, allowance)
    yield text[done:]


def _values(text: str, start: int, allowance: Iterator[int]) -> Iterator[tuple[str, int]]:
    """The values of one object in which the provider speaks, then where the object ends, if it does."""
    key = ""
    enclosing: list[tuple[str, bool]] = []
    echoed = False
    for piece, _ in zip(_PIECE.finditer(text, start), allowance, strict=False):
        if piece["colon"]:
            key = piece["string"][1:-1][:40]
        elif piece[0] in ("{", "["):
            # A response's metadata is the caller's; an error's is where a gateway quotes its provider.
            callers = key == "metadata" and enclosing[-1][0] == "response"
            enclosing.append((key, echoed))
            echoed = echoed or callers or bool(_ECHO_KEY.fullmatch(key))
        elif piece[0] in ("}", "]"):
            key, echoed = enclosing.pop()
            if not enclosing:
                yield "", piece.end()
                return
        elif echoed:
            continue
        elif piece["string"] and _SPEAKING_KEY.search(key) and not _ECHO_KEY.fullmatch(key):
            yield _unescape(piece["string"][1:].removesuffix(piece["string"][0])), 0
        elif piece["number"] and _SIZE_KEY.fullmatch(key):
            yield f"{key}: {piece['number']}", 0


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else "\n" if m[2] in "nrt" else m[2], text)


def _clean(statement: str) -> str:
    statement = _MARKUP.sub(" ", statement[: 10 * MAX_STATEMENT]).strip()
    if len(statement) > MAX_STATEMENT:  # a traceback has its message last
        statement = f"{statement[: MAX_STATEMENT // 2]}\n{statement[-MAX_STATEMENT // 2 :]}"
    return _ECHO.sub(" ", html.unescape(_unescape(statement)))
