"""What a sentence is for, by its wording, in English and Chinese. This only ranks, so a miss is cheap."""

import re

_SENTENCE = re.compile(r".+?(?:[.!?] +(?=\S)|[。！？；]\n?|\n+|\Z)", re.S)
_BRIEF_BYTES, _BRIEF_WORDS = 24, 4
_RULE_WORDS = (
    *("always", "never", "from now on", "going forward", "in future", "remember", "make sure", "be sure to", "prefer"),
    *("avoid", "must", "keep in mind", "only want", "only use", "stop using", "each time", "every time"),
    *("don't", "dont", "do not", "should not", "shouldn't", "stick to", "stick with", "no more", "without asking"),
)
# These make a rule only of an order: "use pnpm, not npm".
_CHOICE_WORDS = ("instead", "rather than", ", not ", " only", " for all ", "everywhere", " in english", " in chinese")
_CHINESE_RULE_WORDS = (
    *("不要", "不准", "不许", "不得", "禁止", "务必", "必须", "始终", "永远", "一律", "记住", "记得", "今后", "以后都"),
    *("每次", "只用", "只能", "别再", "别用", "别改", "别动", "千万", "统一用", "用中文", "用英文"),
)
_TELLING_WORDS = _RULE_WORDS + _CHOICE_WORDS + _CHINESE_RULE_WORDS  # looking for these first spares most the pattern
# "I don't know" and "it never ends" describe; they do not order.
_RULE = re.compile(
    rf"(?<!\bi )(?<!\bit )(?<!they )\b(?:{'|'.join(_RULE_WORDS)})\b|\bi (?:prefer|only want|(?:don'?t|never) want)\b|"
    rf"^(?:please |and |also,? )?(?:use|keep|write|answer|reply|respond)\b.*(?:{'|'.join(_CHOICE_WORDS)})|"
    + "|".join(_CHINESE_RULE_WORDS)
)
_NO_RULE = re.compile(r"""[?？;{]$|\{"|^\W*\w*error:""")  # a question, or something pasted
_INTENTION = re.compile(
    r"(?:(?:ok|okay|good|great|perfect|right|so|and|actually)\W+)?"
    r"(?:now|next|first|then|also|finally|starting|let me|let's|i'll|i will|i'm going to|i need to|time to)\b"
    r"|i (?:now )?have (?:a |the )?(?:clear|full|complete)|still \w+ing\b"
    r"|现在|接下来|下面|首先|然后|让我|我来|我先",
    re.I,
)
_LOOKING = re.compile(
    r"\b(?:let me|let's|i'll|i will)(?: \w+)? (?:check|look|read|see|run|verify|search|find|get|wait|try|test|show)\b"
    r"|(?:让我|我来|我先).{0,3}(?:看|查|读|运行|试)",
    re.I,
)
_REASON = re.compile(
    r"\b(?:because|since|instead|so that|rather than|to avoid|otherwise)\b|因为|由于|所以|改用|避免", re.I
)


def sentences(text: str) -> list[str]:
    """Split a text so that the parts, put together, are the text again."""
    return _SENTENCE.findall(text)


def is_brief(request: str) -> bool:
    """Whether a request is so short that it may be no more than "ok, go on". Counting bytes gives Chinese its due."""
    words = request[:200].split()
    return len(words) < _BRIEF_WORDS and len("".join(words).encode(errors="replace")) < _BRIEF_BYTES


def is_constraint(sentence: str) -> bool:
    """Whether a sentence lays down a rule."""
    said = _lowered(sentence)
    return any(map(said.__contains__, _TELLING_WORDS)) and _is_rule(said)


def has_constraint(request: str) -> bool:
    """Whether any sentence of a request lays down a rule."""
    lowered = _lowered(request)
    words = [word for word in _TELLING_WORDS if word in lowered]
    return bool(words) and any(_is_rule(said) for said in sentences(lowered) if any(map(said.__contains__, words)))


def finding(remark: str) -> str:
    """Return what the model found or decided in a remark between calls. Nothing, if it only announces the next call."""
    said = sentences(remark.strip())
    if len(said) > 8:
        return remark
    told = [sentence for sentence in said if _REASON.search(sentence) or not _announces(sentence, said[-1])]
    sizes = (len(sentence.encode(errors="replace")) for sentence in told)
    if sum(size for size in sizes if size > 12) < 24:  # "Perfect!" tells nothing
        return ""
    kept = (each if each in told or not _LOOKING.search(each) else "… " for each in said)
    return "".join(kept).rstrip(":：… \n")


def gives_a_reason(text: str) -> bool:
    return bool(_REASON.search(text))


def _announces(sentence: str, last: str) -> bool:
    return bool(_INTENTION.match(sentence)) or (sentence is last and len(last) < 100 and last.endswith((":", "：")))


def _is_rule(lowered: str) -> bool:
    said = lowered[:400].strip(" -*\t\r\n")
    return not _NO_RULE.search(said) and bool(_RULE.search(said))


def _lowered(text: str) -> str:
    return text.lower().replace("’", "'")
