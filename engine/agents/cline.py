"""The wordings of Cline and Roo Code. A reply may end with a call as an XML element, which a user message answers."""

import json
import re
from collections.abc import Sequence

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind, Role
from engine.context.wordings import TYPED, Meaning, Wording, Wordings

_CLOSING = re.compile(r"</([A-Za-z][\w-]{2,40})>\s*\Z")
_PARAMETER = re.compile(r"<(\w{1,40})>\n?(.*?)\n?</\1>", re.S)
_SPOKEN = ("result", "response")  # parameters that are addressed to the user
_FEEDBACK = r"[^<]{0,400}<(feedback|answer|user_message)>\s*(?P<words>.*?)\s*</\1>"
_MAX_CHARS = 60_000
_MAX_PARAMETERS = 20


def _text_round(reply: Event, answer: Sequence[Event]) -> tuple[str, Event, Event, int] | None:
    """Read a reply and the user texts after it as a round with a tool, if the first of them names that tool.

    Returns the reply's own words, the call, the result, and how many of the texts that result took.
    """
    text = reply.block.text
    if not answer or not (closing := _CLOSING.search(text[-60:])):
        return None
    name, opening = closing[1], answer[0].block.text.lstrip()[:200].partition("\n")[0]
    words, found, body = text.partition(f"<{name}>")
    if not found or name not in opening or (opening[0].isalpha() and "result" not in opening.lower()):
        return None
    has_parameters = body.count("<", 0, _MAX_CHARS) < 100 * _MAX_PARAMETERS
    arguments = dict(_PARAMETER.findall(body[:_MAX_CHARS])[:_MAX_PARAMETERS]) if has_parameters else {}
    call = Block(Role.ASSISTANT, Kind.CALL, json.dumps(arguments, ensure_ascii=False), name=name)
    output = answer[0].block.text.lstrip().partition("\n")[2]
    taken = 1 if output.strip() or len(answer) == 1 else 2  # the output may be a text of its own
    result = Block(Role.TOOL, Kind.RESULT, output if taken == 1 else answer[1].block.text, name=name)
    said = "\n".join([words.strip(), *(arguments[key] for key in _SPOKEN if key in arguments)]).strip()
    return said, replace(reply, block=call), replace(answer[taken - 1], block=result), taken


WORDINGS = Wordings(
    Wording(Meaning.NEXT_REQUEST, _FEEDBACK, ("attempt_completion", "plan_mode_respond")),
    Wording(Meaning.USERS_WORDS, _FEEDBACK, ("ask_followup_question", "write_to_file", "replace_in_file")),
    Wording(Meaning.USERS_WORDS, r"\s*<(task|user_message)>\s*(?P<words>.+?)\s*</\1>", (TYPED,)),
    Wording(Meaning.HEARSAY, r"<(feedback|user_message)>\s*(?P<words>(?:(?!<\1>).)*?)\s*</\1>\s*\Z", tail=4000),
    Wording(Meaning.STOPPED, "The user denied this operation"),
    text_round=_text_round,
)
