"""What the user asked and wished, and what the model answered."""

import re
from collections.abc import Sequence

from msgspec import Struct

from engine.context.events import Event, Kind, Role, Tag

_MAX_CHARS = 20_000  # characters of a request that are looked at
# What agents write in the user's voice. It is tagged when the agent is known, but any agent may be unknown.
_WRAPPERS = (
    "system-reminder|local-command-\\w+|command-name|command-message|task-notification|bash-stdout|bash-stderr"
    "|environment_context|user_instructions|turn_aborted|ide_\\w+|user-prompt-submit-hook"
)
_NOISE = re.compile(
    rf"<({_WRAPPERS})>.*?(?:</\1>|\Z)|</?command-args>|\[Request interrupted[^\]\n]{{0,40}}\]"
    r"|Read the output file to retrieve the result: \S+"
    r"|(?:Base directory for this skill:|# AGENTS\.md instructions|Current runtime context).*",
    re.S,
)
_FILLER = re.compile(
    r"\b(?:ok|okay|yes|yeah|yep|sure|alright|good|great|fine|thanks|thank you|please|continue|proceed|go on|go ahead"
    r"|carry on|keep going|do it|next|now|and|then|looks|sounds)\b|好的?|继续|可以|谢谢|是的|吧|请|\W",
    re.I,
)
_WISH_WORDS = (
    *("always", "never", "from now on", "going forward", "in future", "remember", "make sure", "be sure to", "prefer"),
    *("avoid", "must", "keep in mind", "only want", "only use", "stop using", "each time", "every time"),
    *("don't", "dont", "do not", "should not", "shouldn't", "stick to", "stick with", "no more", "without asking"),
)
# These make a rule only of an order: "use pnpm, not npm".
_CHOICE_WORDS = ("instead", "rather than", ", not ", " only", " for all ", "everywhere", " in english", " in chinese")
_CHINESE_WISH_WORDS = (
    *("不要", "不准", "不许", "不得", "禁止", "务必", "必须", "始终", "永远", "一律", "记住", "记得", "今后", "以后都"),
    *("每次", "只用", "只能", "别再", "别用", "别改", "别动", "千万", "统一用", "用中文", "用英文"),
)
# "I don't know" and "it never ends" describe; they do not order.
_WISH = re.compile(
    rf"(?<!\bi )(?<!\bit )(?<!they )\b(?:{'|'.join(_WISH_WORDS)})\b|\bi (?:prefer|only want|(?:don'?t|never) want)\b|"
    rf"^(?:please |and |also,? )?(?:use|keep|write|answer|reply|respond)\b.*(?:{'|'.join(_CHOICE_WORDS)})|"
    + "|".join(_CHINESE_WISH_WORDS)
)
_NO_RULE = re.compile(r"""[?？;{]$|\{"|^\W*\w*(?:Error|error|ERROR):""")  # a question, or something pasted
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=\S)|(?<=[。！？；])|\n")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_LISTING = re.compile(r"^```.*\n(?:(?!```).*\n){4,}```", re.M)
_MARKUP = re.compile(r"^#+ |\*\*|^```\w*$|^[-|: ]{3,}$|[│├└─]+", re.M)


class Turn(Struct):
    """A request, and how the model left it."""

    request: Event
    text: str  # as the person typed it
    prompted_by: Event | None  # what the model had said just before
    answer: Event | None = None  # the reply that ended the turn; none if the model was still at work
    taken_up: bool = False  # whether the model said or did anything before the next request

    @property
    def is_task(self) -> bool:
        """Whether it says what to do, unlike "ok, go on". Counting bytes gives Chinese its due weight."""
        return len(_FILLER.sub("", self.text[:200]).encode(errors="replace")) >= 10

    @property
    def is_terse(self) -> bool:
        """Whether it may mean nothing without the question that it answers."""
        return (len(self.text) < 25 and not self.text.endswith(("?", "？"))) or not self.is_task


def is_reply(event: Event) -> bool:
    block = event.block
    return block.kind is Kind.TEXT and block.role is Role.ASSISTANT and event.tag is Tag.PLAIN and bool(block.text)


def prose(event: Event) -> str:
    """A text without its listings and Markdown, which say little once they are cut and on one line."""
    text = event.block.text
    return text if len(text) > _MAX_CHARS else _MARKUP.sub("", _LISTING.sub("(code)", text))


def typed(event: Event) -> str:
    """What a person typed in this event, if anything."""
    if not event.is_request or event.block.kind is not Kind.TEXT:
        return ""
    text = event.block.text
    if len(text) > _MAX_CHARS:
        # Ending on a line, or far beyond what any quotation shows, keeps personal details whole.
        text = text[:_MAX_CHARS].rpartition("\n")[0] or text[:_MAX_CHARS]
    return _NOISE.sub("", text).strip()


def read_turns(path: Sequence[Event]) -> list[Turn]:
    """The turns of a conversation, oldest first."""
    turns: list[Turn] = []
    reply = None
    call, text = Kind.CALL, Kind.TEXT  # looking up an enum's member costs as much as the rest of the loop
    for event in path:
        kind = event.block.kind
        if event.tag or (kind is not call and kind is not text):
            continue
        if kind is call or event.block.role is Role.ASSISTANT:
            reply = event if kind is text and event.block.text else None
            if turns:
                turns[-1].answer, turns[-1].taken_up = reply, True
        elif request := typed(event):
            turns.append(Turn(event, request, reply))
            reply = None
    return turns


def may_hold_wish(text: str) -> bool:
    """A quick look, which spares most requests a close one."""
    return any(map(_lowered(text).__contains__, _WISH_WORDS + _CHOICE_WORDS + _CHINESE_WISH_WORDS))


def _lowered(text: str) -> str:
    return text.lower().replace("’", "'")


def wishes(text: str) -> list[str]:
    """The sentences that lay down a rule."""
    sentences = (sentence.strip(" -*\t\r") for sentence in _SENTENCE_END.split(_CODE.sub("\n", text)))
    return [
        sentence
        for sentence in sentences
        if 4 < len(sentence) < 400 and not _NO_RULE.search(sentence) and _WISH.search(_lowered(sentence))
    ]


def closing_question(text: str) -> str:
    """The last line of a reply that asks something: what a bare "yes" agrees to."""
    lines = text.rsplit("\n", 6)[-6:]
    return next((line for line in reversed(lines) if "?" in line[:200] or "？" in line[:200]), "")
