"""What the pages call the engine's codes."""

from django.utils.translation import gettext_lazy as _

from engine.operations.receipts import CAPS, SOURCES

WORDS = {
    "door": {
        "plugin": _("by plugin"),
        "gateway": _("by gateway"),
        "both": _("by plugin and gateway"),
        "": _("imported"),
    },
    "band": {"quiet": _("quiet"), "grace": _("grace"), "forced": _("forced")},
    "source": {source.value: text for source, text in SOURCES.items()},
    "cap": {cap.value: text for cap, text in CAPS.items()},
    "break": {
        "model": _("The model changed"),
        "window": _("A new window opened"),
        "tools": _("The agent changed its tools"),
        "system": _("The agent changed its system prompt"),
        "rewind": _("The history was rewound"),
        "idle": _("The cache expired in a pause"),
        "unknown": _("An edit to the history, or the provider"),
    },
    "trigger": {
        "manual": _("manual rollover"),
        "pressure": _("automatic rollover"),
        "cold-cache": _("automatic rollover on a cold cache"),
        "new_context": _("the model's request"),
        "context-overflow": _("rescue"),
        "compaction": _("the agent's compaction"),
        "undo": _("undo"),
    },
    "cause": {
        "preflight": _("Caught before sending"),
        "manual": _("Asked for"),
        "overflow": _("Context overflow"),
        "output_reserve": _("No room for the output"),
        "ceiling": _("Above the account's allowance"),
        "too_large": _("Too many bytes"),
        "other": _("Not an overflow"),
    },
    "fold": {
        "branch": _("Another branch"),
        "root": _("Another start"),
        "unfinished": _("A reply that broke off"),
        "version": _("Another version"),
        "aside": _("Set aside"),
    },
    "speaker": {
        "system": _("System"),
        "user": _("User"),
        "assistant": _("Model"),
        "thought": _("Thought"),
        "image": _("Image"),
        "tool_call": _("Tool call"),
        "tool_result": _("Tool result"),
        "standing": _("Instructions"),
        "injected": _("Agent"),
        "summary": _("Summary"),
        "command": _("Command"),
        "reminder": _("Reminder"),
        "aside": _("Set aside"),
    },
}


def word(code: str, table: str) -> str:
    return str(WORDS[table].get(code, code))


def speaker(role: str, kind: str, tag: str = "") -> str:
    """The most telling of an event's three labels."""
    return word(next((code for code in (tag, kind) if code in WORDS["speaker"]), role), "speaker")


def short(tokens: int) -> str:
    """An amount at a glance: 950, 3k, 87.2k, 128k, 1.05M."""
    if tokens < 1000:
        return str(tokens)
    if tokens < 999_500:
        return f"{round(tokens / 1000, 1 if tokens < 100_000 else 0):g}k"
    return f"{round(tokens / 1e6, 2):g}M"


def percent(part: float, whole: float) -> str:
    """A length for SVG. It is a string, so that no locale respells it."""
    return f"{min(100, 100 * part / whole) if whole else 0:.2f}%"
