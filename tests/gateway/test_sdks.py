"""The official SDKs, with their own stream parsers, across a rollover and a recall."""

import anthropic
import openai
import pytest

from tests.rig import ANCHOR, call, fail, filler, think

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}


def chat_step(agent, history, output):
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA, "strict": True}}]
    request = {"model": agent.model.name, "messages": history, "tools": tools}
    with client_for(agent) as client:
        if agent.stream:
            with client.chat.completions.stream(**request) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**request).choices[0].message
    calls = message.tool_calls or []
    history += [message, *({"role": "tool", "tool_call_id": each.id, "content": output} for each in calls)]
    return message.content, [each.function.name for each in calls]


def messages_step(agent, history, output):
    request = {"model": agent.model.name, "messages": history, "tools": [{"name": "bash", "input_schema": SCHEMA}]}
    with client_for(agent) as client:
        if agent.stream:
            with client.messages.stream(max_tokens=1024, **request) as stream:
                content = stream.get_final_message().content
        else:
            content = client.messages.create(max_tokens=1024, **request).content
    calls = [block for block in content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": each.id, "content": output} for each in calls]
    history += [{"role": "assistant", "content": content}, *([{"role": "user", "content": results}] if calls else [])]
    return "".join(block.text for block in content if block.type == "text"), [each.name for each in calls]


def responses_step(agent, history, output):
    tools = [{"type": "function", "name": "bash", "parameters": SCHEMA, "strict": True}]
    request = {"model": agent.model.name, "input": history, "tools": tools, "store": False}
    with client_for(agent) as client:
        if agent.stream:
            with client.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(**request)
    calls = [item for item in response.output if item.type == "function_call"]
    history += response.output
    history += [{"type": "function_call_output", "call_id": each.call_id, "output": output} for each in calls]
    return response.output_text, [each.name for each in calls]


STEPS = {"chat": chat_step, "messages": messages_step, "responses": responses_step}


def client_for(agent):
    sdk, suffix = (anthropic.Anthropic, "") if agent.protocol == "messages" else (openai.OpenAI, "/v1")
    return sdk(base_url=agent.server.base_url + suffix, api_key="dummy", max_retries=0)


@pytest.mark.parametrize("stream", [True, False])
def test_an_sdk_with_no_session_id_goes_through_a_rollover_and_a_recall(new_agent, protocol, stream):
    agent = new_agent(protocol, window=16_000, family="claude", stream=stream)
    step, history = STEPS[protocol], [{"role": "user", "content": "Deploy it."}]
    for n in range(9):
        agent.model.will([think(f"Step {n}."), call("bash")])
        secret = "" if n else "the release code is ZEBRA-7741\n"
        assert step(agent, history, filler(f"a{n}", 1_000) + secret + filler(f"b{n}", 1_000))[1] == ["bash"]
    assert ANCHOR in agent.model.last.text and "ZEBRA" not in agent.model.last.text
    search = call("ctx_history", op="search", query="what is the release code?")
    agent.model.will([think("Hm."), "Looking.", search], [think("Ah."), "Found."])
    text, calls = step(agent, history, "")
    assert ("".join(text.split()), calls) == ("Looking.Found.", []) and "ZEBRA-7741" in agent.model.last.result
    history.append({"role": "user", "content": "/smart-compact"})
    assert step(agent, history, "")[0].startswith("✅ Window #3")
    history.append({"role": "user", "content": "Thanks."})
    assert step(agent, history, "")[0] == "Done."
    assert agent.model.cache_breaks == 2 and not agent.model.overflows


def test_an_sdk_raises_the_providers_error_from_after_a_hidden_round(agent):
    agent.model.will(["Noting.", call("ctx_notes", op="list")], fail(401, "The key has expired"))
    with pytest.raises((openai.APIError, anthropic.APIError), match="has expired"):
        STEPS[agent.protocol](agent, [{"role": "user", "content": "Hello."}], "")
