"""Find keys and passwords: by their issuer's prefix, the name that they are given, or the question that they answer."""

import re
from collections.abc import Iterator

_PREFIXED = re.compile(
    r"\b(?:(?:sk-|[sr]k_|gsk_|xai-|pplx-|nvapi-|csk-|tvly-|fw_|r8_|hf_|gh[pousr]_|github_pat_|glpat-|npm_|pypi-|xox[abeprs]-"
    r"|xapp-|whsec_|dop_v1_|shpat_|lsv2_|tlk_|GOCSPX-)(?P<body>[\w-]{16,}+)"
    r"|AIza[\w-]{30,}+|(?:AKIA|ASIA)[A-Z0-9]{16}\b|LTAI[A-Za-z0-9]{12,20}\b|AKID[A-Za-z0-9]{32}\b|ya29\.[\w.-]{20,}+"
    r"|SG\.[\w-]{22}\.[\w-]{43}|eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",
    re.ASCII,
)
_ZHIPU = re.compile(r"\.(?<=\b[0-9a-f]{32}\.)[A-Za-z0-9]{16}\b", re.ASCII)
# A block that was cut short has no last line, so its base64 lines stand in for one.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z ]{1,40}-----|(?:\s*+[A-Za-z0-9+/=]{16,}+)++)"
)
_VALUE = r"(?P<value>[\w+/~-][\w+/~.!@#$%^*-]{6,}[\w+/~!@#$%^*-]=*+)"
# These three are matched against lower-case text, which is several times faster than ignoring case.
_NAMED = re.compile(
    r"(?:(?:key|token|secret|password|passwd|密钥|秘钥|令牌|密码)(?:\\?[\"']\]?)? {0,3}(?:[:=]|is |[是为]) {0,3}"
    rf"|-(?:key|token|secret|password) )(?:\\?[\"'`])?{_VALUE}",
    re.ASCII,
)
_AUTHORIZATION = re.compile(rf"(?:bearer|authorization[\\\"': =]{{1,6}}(?:basic|token)) {{1,3}}{_VALUE}", re.ASCII)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,64}+:(?P<value>[^\s/@$<{\[*][^\s/@]{0,255}+)@")

# A string that is assigned to a password's name is one, however plain: `#define WIFI_PASS "…"`, `dbPwd = '…'`.
_PASSWORD = r"(?:p(?:ass(?:word|wd|phrase|code)?|wd|sk)|secret)"
_LITERAL = re.compile(
    rf"""{_PASSWORD}(?:\[\d*\])?(?P<sign>(?:\\?["']\]?)? {{0,3}}(?::?=|:|=>) {{0,3}}|[ \t]++)"""
    r"""\\?(?P<quote>["'])(?P<value>[^"'\\\n$<{\[%][^"'\\\n]{3,99})\\?(?P=quote)"""
)
_SETTING = re.compile(r"""_P(?:ASS(?:WORD|WD|PHRASE)?|WD|SK)=(?P<value>[^\s"'$<{\[/(`][^\s"'`;&]{3,99})""")
_ASKS = re.compile(
    r"\b(?:what|which|give|send|provide|share|tell|paste|need|enter|type)\b[^.?!\n]{0,80}"
    r"\b(?:password|passphrase|passcode|pin|token|api key|secret|credentials)\b"
    r"|(?:password|passphrase|passwort|contraseña|mot de passe|senha|парол|密码|密钥|パスワード|비밀번호)"
    r"[^.!\n]{0,60}[?？]"
    r"|(?:提供|告诉|输入)[^。\n]{0,20}(?:密码|密钥)"
)
_TOKEN = re.compile(r"[!#-&(-_a-~]{4,100}")  # printable ASCII, less spaces and quotation marks
_ODD = re.compile(r"\d|[a-z][A-Z]|[!#$%&*+=@^_~].")
_NO_SECRET = re.compile(
    r"(?i)(?:done|ready|okay|sure|none|skip|later|stop|cancel|continue|proceed|retry|nope|yeah|same)$"
)

# A bare "key" is as often a cache's or a dictionary's.
_SECRET_KEY = re.compile(r"(?:api|access|secret|private|auth|app|account|subscription|license|master)[ _-]?\Z")
_VARIABLE = re.compile(r"[A-Z]_KEY")
_RANDOM = re.compile(r"[0-9][A-Za-z]|[A-Za-z][0-9]{3}|[0-9]{6}|(?:[A-Z][a-z]{0,2}){6}[A-Z][a-z]|[a-z]{16}|[A-Z]{16}")
_REFERENCE = re.compile(r"[~.]?/[\w.-]+/|[A-Za-z_]+\.[A-Za-z_]+\b|[A-Z]+(?:_[A-Z0-9]+)+$|\d{4}-\d\d-\d\d")


def keys(text: str) -> Iterator[tuple[int, int]]:
    yield from (block.span() for block in _PRIVATE_KEY.finditer(text))
    yield from ((key.start() - 32, key.end()) for key in _ZHIPU.finditer(text))
    yield from (key.span() for key in _PREFIXED.finditer(text) if _is_issued(key["body"]))
    lower = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    yield from (password.span("value") for password in _URL_PASSWORD.finditer(lower))
    yield from (literal.span("value") for literal in _LITERAL.finditer(lower) if _is_password(text, literal))
    yield from (setting.span("value") for setting in _SETTING.finditer(text))
    for pattern in (_NAMED, _AUTHORIZATION):
        yield from (named.span("value") for named in pattern.finditer(lower) if _is_secret(text, named))


def secrets_in(answer: str, question: str) -> list[str]:
    """List the secrets in a person's message: those with a label, and what they gave when asked for one."""
    found = [answer[start:end] for start, end in keys(answer)]
    if not _ASKS.search(question.lower()):
        return found
    for part in answer.split('"')[1::2] or [answer]:  # a tool for questions returns each answer in quotation marks
        tokens = [token.rstrip(".,:;") for token in _TOKEN.findall(part)]
        is_alone = len(part.split()) == 1 and len(part) > 5 and not _NO_SECRET.match(part.rstrip(".!"))
        fresh = (token for token in tokens if len(token) > 3 and token not in question and not _REFERENCE.match(token))
        found += [token for token in fresh if is_alone or _ODD.search(token)]
    return found


def _is_password(text: str, literal: re.Match[str]) -> bool:
    """Whether a string is a password, unlike the one in `bypass = "all"`, `pass "it" on` or `password: "Password"`."""
    start, line = literal.start(), text[max(literal.start() - 60, 0) : literal.start()].rpartition("\n")[2]
    is_word = not text[start - 1 : start].isalpha() or (text[start].isupper() and text[start - 1].islower())
    is_assigned = literal["sign"].strip() or "#define" in line
    is_label = "password" in literal["value"] and not _ODD.search(literal["value"])
    return bool(is_word and is_assigned) and not is_label and not _REFERENCE.match(text, literal.start("value"))


def _is_issued(body: str | None) -> bool:
    """Whether what follows a key's prefix looks random.

    Words after a prefix are a name, as in `npm_config_registry` or `sk-learn-pipeline-example`.
    """
    return body is None or bool(_RANDOM.search(body))


def _is_secret(text: str, named: re.Match[str]) -> bool:
    start, end = named.span("value")
    value = text[start:end]
    if text[end : end + 1] in ("(", "[") or _REFERENCE.match(value):
        return False
    if named[0].startswith(("key", "-key")):
        at = named.start() + named[0].index("key")
        if not _SECRET_KEY.search(named.string, max(0, at - 16), at) and not _VARIABLE.match(text, at - 2):
            return False
    return bool(_RANDOM.search(value)) or (named[0].startswith(("pass", "密码")) and not value.isidentifier())
