"""The ways in which providers stretch Chat Completions, each through a round with Turnleaf's tools."""

import json

import pytest

from tests.rig import raw
from tests.rig.dialects import framed, unframed

FUNCTION = {"name": "get_context_remaining", "arguments": "{}"}
OUR_CALL = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": FUNCTION}]}


def chunk(delta, ending=None):
    return {"id": "chatcmpl-1", "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}


def streamed(*events):
    return raw(*map(framed, [*events, "[DONE]"]))


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def text(words):
    return {"type": "text", "text": words}


def detail(**fields):
    return {"reasoning_details": [{"type": "reasoning.text", "index": 0} | fields]}


def sealed(data):
    return {"type": "reasoning.encrypted", "index": 0, "data": data}


def block(thought, signature):
    return {"thinking_blocks": [{"type": "thinking", "thinking": thought, "signature": signature}]}


SHAPES = {  # the deltas of a round, and what has to come back of them
    "vLLM": ([{"reasoning": "H"}, {"reasoning": "m."}], {"reasoning": "Hm."}),
    "Mistral": (
        [{"content": [thinking("H")]}, {"content": [thinking("m."), text("Loo")]}, {"content": "king."}],
        {"content": [thinking("Hm."), text("Looking.")]},
    ),
    "OpenRouter": (
        [detail(text="H", signature=None), detail(signature="S"), detail(text="m.", signature=None)],
        detail(text="Hm.", signature="S"),
    ),
    "OpenRouter, encrypted": (
        [{"reasoning_details": [sealed("A")]}, {"reasoning_details": [sealed("B")]}],
        {"reasoning_details": [sealed("A"), sealed("B")]},
    ),
    "LiteLLM": ([block("H", ""), block("m.", ""), block("", "S")], block("Hm.", "S")),
}


@pytest.mark.parametrize(("deltas", "whole"), SHAPES.values(), ids=SHAPES)
def test_a_hidden_round_goes_back_as_it_came(new_agent, deltas, whole):
    agent = new_agent().hear("Hello.")
    assert agent.send(streamed(*map(chunk, deltas), chunk(OUR_CALL, "tool_calls")), "Hi.").status == 200
    sent = agent.model.last.body["messages"][2]
    assert {name: sent[name] for name in whole} == whole


def test_the_reasoning_details_of_two_rounds_stay_apart(new_agent):
    first = streamed(chunk(detail(text="One.")), chunk(OUR_CALL, "tool_calls"))
    second = streamed(chunk(detail(text="Two.")), chunk({"content": "Hi."}, "stop"))
    *events, _ = unframed(new_agent().hear("Hello.").send(first, second).body)
    details = [each for event in events for each in event["choices"][0]["delta"].get("reasoning_details", [])]
    assert [(each["index"], each["text"]) for each in details] == [(0, "One."), (1, "Two.")]


def test_unstreamed_rounds_with_lists_of_content_are_joined(new_agent):
    def reply(message, ending):
        return raw(
            json.dumps({"choices": [{"message": message, "finish_reason": ending}]}), content_type="application/json"
        )

    first = reply({"content": [thinking("Hm."), text("Looking.")]} | OUR_CALL, "tool_calls")
    response = new_agent(stream=False).hear("Hello.").send(first, reply({"content": " Hi."}, "stop"))
    assert response.json["choices"][0]["message"] == {"content": [thinking("Hm."), text("Looking. Hi.")]}


def test_a_content_filters_chunks_pass_and_do_not_take_the_replys_id(new_agent):
    opening = {"id": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}
    verdict = {"id": "", "choices": [{"index": 0, "finish_reason": None, "content_filter_results": {"hate": {}}}]}
    first = streamed(opening, chunk({"content": "Looking."}), chunk(OUR_CALL, "tool_calls"), verdict)
    second = streamed(opening, chunk({"content": "Hi."}), verdict, chunk({}, "stop"))
    *events, _ = unframed(new_agent().hear("Hello.").send(first, second).body)
    assert events[0] == opening and {event["id"] for event in events[1:]} == {"chatcmpl-1"}
    assert sum("content_filter_results" in choice for event in events for choice in event["choices"]) == 1
