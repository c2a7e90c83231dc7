"""The rules that one model enforces and another does not. A test sets them, whatever the model is called.

    Agent(server, "messages", family="house-blend", rules=Rules(binds_thinking=True))

A rule is a field of `Rules`, and a function in `CHECKS` that refuses a request in the provider's own words.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from itertools import pairwise

from tests.rig.script import InvalidError, require

UNBOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
NO_REASONING = "The reasoning_content in the thinking mode must be passed back"


@dataclass(frozen=True)
class Rules:
    binds_thinking: bool = False  # on Messages, a thought is valid only after the very prompt that it followed
    wants_reasoning: bool = False  # on Chat, a message with calls must have the field `reasoning_content`
    wants_thinking: bool = False  # on Messages, a message with calls must have its thinking
    thinking_leads: bool = False  # on Messages with a thinking budget, the open turn must start with a thought
    refuses_reasoning: bool = False  # on Chat, the reasoning that it sends may not come back
    no_user_after_tool: bool = False  # on Chat
    roles_alternate: bool = False  # on Chat, user and assistant take turns. Calls and results are no turns
    one_system_message: bool = False  # on Chat and Responses
    results_in_order: bool = False  # that of their calls
    only_tools: tuple = ()  # the names of all the tools that a request may have
    wording: str = ""  # of every refusal, in place of the rule's own

    def enforce(self, seen):
        """Raise `InvalidError` for the first rule that the request breaks."""
        try:
            for name, check in CHECKS.items():
                if setting := getattr(self, name):
                    check(seen, setting)
        except InvalidError as complaint:
            raise InvalidError(self.wording or complaint) from None


def _binds_thinking(seen, _):
    if seen.protocol == "messages":
        require(signed(seen, seen.parts) == seen.parts, UNBOUND)


def _wants_reasoning(seen, _):
    if seen.protocol == "chat":
        require(all("reasoning_content" in m for m in seen.body["messages"] if m.get("tool_calls")), NO_REASONING)


def _wants_thinking(seen, _):
    for kinds in map(_kinds, _messages(seen, "messages")):
        complaint = "The `content[].thinking` in the thinking mode must be passed back to the API."
        require("thinking" in kinds or "tool_use" not in kinds, complaint)


def _thinking_leads(seen, _):
    if (messages := _messages(seen, "messages")) and seen.body.get("thinking", {}).get("type") == "enabled":
        asked = max(i for i, m in enumerate(messages) if m["role"] == "user" and "tool_result" not in _kinds(m))
        found = next((_kinds(m)[0] for m in messages[asked:] if m["role"] == "assistant"), "thinking")
        require(found == "thinking", f"Expected `thinking` or `redacted_thinking`, but found `{found}`.")


def _refuses_reasoning(seen, _):
    for i, message in enumerate(_messages(seen, "chat")):
        require("reasoning_content" not in message, f"property 'messages.{i}.reasoning_content' is unsupported")


def _no_user_after_tool(seen, _):
    for before, role in pairwise(message["role"] for message in _messages(seen, "chat")):
        require(before != "tool" or role in ("tool", "assistant"), f"Unexpected role '{role}' after role 'tool'")


def _roles_alternate(seen, _):
    turns = [m for m in _messages(seen, "chat") if m["role"] in ("user", "assistant") and not m.get("tool_calls")]
    for n, turn in enumerate(turns):
        require(turn["role"] == ("user", "assistant")[n % 2], "Conversation roles must alternate user/assistant.")
        require(turn["content"], "A message must have either content or tool_calls.")


def _one_system_message(seen, _):
    roles = [message.get("role") for message in _messages(seen, "chat") + _messages(seen, "responses")]
    later = roles if seen.body.get("instructions") else roles[1:]
    require(not {"system", "developer"} & set(later), "System message must be at the beginning.")


def _results_in_order(seen, _):
    calls, results = ([part.id for part in seen.parts if part.kind == kind] for kind in ("call", "result"))
    require(calls == results, "Tool results must come in the order of their calls.")


def _only_tools(seen, names):
    require(set(seen.tools) <= set(names), "This plan does not cover requests from other applications.")


def _messages(seen, protocol):
    return seen.body["input" if protocol == "responses" else "messages"] if seen.protocol == protocol else []


def _kinds(message):
    return ["text"] if isinstance(message["content"], str) else [block["type"] for block in message["content"]]


CHECKS = {  # by field. Each takes the request and the field's value
    "binds_thinking": _binds_thinking,
    "wants_reasoning": _wants_reasoning,
    "wants_thinking": _wants_thinking,
    "thinking_leads": _thinking_leads,
    "refuses_reasoning": _refuses_reasoning,
    "no_user_after_tool": _no_user_after_tool,
    "roles_alternate": _roles_alternate,
    "one_system_message": _one_system_message,
    "results_in_order": _results_in_order,
    "only_tools": _only_tools,
}

# The rules that `Agent` gives a model of a real family, if the test sets none. The provider never goes by a name.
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
