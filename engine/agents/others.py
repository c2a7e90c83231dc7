"""The own text of agents that Turnleaf knows by no header: aider, Cline, Roo Code and goose."""

from engine.agents import labels
from engine.agents.labels import INJECTED, STANDING, PrefixRules
from engine.context.events import Block, Label

TEXTS = PrefixRules(
    {
        r"I have \*added these files to the chat\*|I am not sharing any files that you can edit": STANDING,
        r"Here are some READ ONLY files, provided for your reference": STANDING,
        r"Here are summaries of some files present in my git repository": STANDING,
    }
)
ELEMENTS = PrefixRules({r"<(?:environment_details|info-msg)>": INJECTED})


def label(block: Block) -> Label | None:
    return TEXTS.label(block.text) or labels.element_label(ELEMENTS, block.text)
