"""pi. It names its session only through the extension that `turnleaf run` loads, or where its cache asks for it."""

from engine.agents import detect
from engine.agents.agent import Agent, Caller, Headers, Purpose
from engine.agents.labels import INJECTED, SUMMARY, PrefixRules
from engine.agents.pi.wordings import WORDINGS
from engine.wire.request import Request

SUMMARISER = "You are a context summarization assistant. Your task is to read a conversation between a user and an AI"

TEXTS = PrefixRules(
    {
        r"The conversation history before this point was compacted into": SUMMARY,
        r"The following is a summary of a branch that|Attached image\(s\) from tool result:": INJECTED,
        r"Ran `[^\n]*`\n(?:```\n(?s:.*)\n```|\(no output\))(?:\n\n(?:\(command|Command exited|\[Output).*)*$": INJECTED,
    }
)


def identify(headers: Headers, request: Request) -> Caller | None:
    summarises = not detect.has_tools(request) and detect.prompt_says(request, SUMMARISER)
    session = headers.get("x-pi-session-id")
    if not (session or summarises or detect.prompt_says(request, "operating inside pi, a coding agent")):
        return None
    session = session or headers.get("x-session-id") or headers.get("x-session-affinity")
    purpose = Purpose.COMPACTION if summarises else Purpose.MAIN
    if summarises and any(
        "summary of this conversation branch" in text[-2000:] for text in detect.closing_texts(request)
    ):
        purpose = Purpose.SIDE  # of a branch that it leaves, which is no window's past
    return Caller(session or str(request.get("prompt_cache_key") or ""), "", purpose)


def focus(order: str) -> str:
    """Read the words after `/compact`, which follow the conversation."""
    return order.rpartition("</conversation>")[2].partition("\n\nAdditional focus: ")[2].strip()


AGENT = Agent("pi", identify, lambda block: TEXTS.label(block.text), lambda _: [], wordings=WORDINGS, focus=focus)
