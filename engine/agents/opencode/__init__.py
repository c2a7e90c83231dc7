"""opencode."""

from functools import partial

from engine.agents import detect, labels
from engine.agents.agent import Agent, Caller, Headers, Purpose
from engine.agents.labels import INJECTED, PLAIN, STANDING, PrefixRules, state
from engine.agents.opencode.wordings import WORDINGS
from engine.agents.tasks import newest_list
from engine.context.events import Block, Label
from engine.wire.request import Request

TEXTS = PrefixRules(
    {
        r"What did we do so far\?$|The following tool was executed by the user$": INJECTED,
        r"Continue if you have next steps, or stop|The previous request exceeded the provider's size": INJECTED,
        r"Called the \w+ tool with the following input|Attached (?:image|media)\S* from tool result": INJECTED,
        r"<path>[^\n]*</path>\n<type>|Use the above message and context to generate a prompt": INJECTED,
    }
)
REMINDERS = PrefixRules(
    {
        r"# Plan Mode|Plan mode is active|Your operational mode has changed": state("mode"),
        r"The user sent the following message": PLAIN,
        r"Note: The user (?:opened|selected)": INJECTED,
    }
)


def identify(headers: Headers, request: Request) -> Caller | None:
    session = headers.get("x-opencode-session-id") or headers.get("x-opencode-session")
    if not session and not headers.get("user-agent", "").startswith("opencode/"):
        return None
    return Caller(
        session or headers.get("x-session-id", ""), headers.get("x-parent-session-id", ""), purpose_of(request)
    )


def purpose_of(request: Request) -> Purpose:
    if detect.has_tools(request):
        return Purpose.MAIN
    if detect.closes_with(request, "Here is the conversation so far:", "<conversation>"):
        return Purpose.COMPACTION
    return Purpose.TITLE if detect.prompt_says(request, "You are a title generator") else Purpose.MAIN


def label(block: Block) -> Label | None:
    if (reminder := labels.reminder_in(block.text)) is not None:
        return REMINDERS.label(reminder) or STANDING
    return TEXTS.label(block.text)


AGENT = Agent("opencode", identify, label, partial(newest_list, "todowrite"), wordings=WORDINGS)
