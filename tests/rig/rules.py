"""The rules that one model enforces and another does not. A test sets them, whatever the model is called.

    Agent(server, "messages", family="house-blend", rules=Rules(binds_thinking=True))

A rule is a field of `Rules`, and a function in `CHECKS` that refuses a request in the provider's own words.
"""

import hashlib
import json
from dataclasses import dataclass, replace

from tests.rig.script import require

UNBOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
NO_REASONING = "The reasoning_content in the thinking mode must be passed back"


@dataclass(frozen=True)
class Rules:
    binds_thinking: bool = False  # on Messages, a thought is valid only after the very prompt that it followed
    wants_reasoning: bool = False  # on Chat, a message with calls must have the field `reasoning_content`

    def enforce(self, seen):
        """Raise `InvalidError` for the first rule that the request breaks."""
        for name, setting in vars(self).items():
            if setting:
                CHECKS[name](seen, setting)


def _binds_thinking(seen, _):
    if seen.protocol == "messages":
        require(signed(seen, seen.parts) == seen.parts, UNBOUND)


def _wants_reasoning(seen, _):
    if seen.protocol == "chat":
        require(all("reasoning_content" in m for m in seen.body["messages"] if m.get("tool_calls")), NO_REASONING)


CHECKS = {  # by field. Each takes the request and the field's value
    "binds_thinking": _binds_thinking,
    "wants_reasoning": _wants_reasoning,
}

# What a test gets if it names a real family of models and sets no rules.
FAMILIES = {
    "claude": Rules(binds_thinking=True),
    "deepseek": Rules(wants_reasoning=True),
}


def signed(seen, parts):
    """Each thought with the signature of the tools and of all that was said before it."""
    state, result = hashlib.sha256(json.dumps(seen.tool_specs, sort_keys=True).encode()), []
    for part in parts:
        if part.kind == "think":
            part = replace(part, id=state.hexdigest())
        elif part.kind not in ("stall", "stop"):
            state.update(json.dumps([part.kind, part.id, part.text]).encode())
        result.append(part)
    return result
