"""What only the Responses protocol has."""

import base64
from dataclasses import replace

import pytest

from tests.rig import ANCHOR, call, filler, think

SHELL = {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}
LEAD = [
    {"type": "additional_tools", "role": "developer", "tools": [SHELL, {"type": "function", "name": "new_context"}]},
    {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "DEVELOPER-RULES"}]},
]


@pytest.fixture
def agent(new_agent):
    return new_agent("responses", window=16_000)


def shell(n):
    return replace(call("exec", result=filler(f"run{n}", 2_000)), text=f"make step{n}", custom=True)


def test_tools_and_instructions_given_as_items_stay_first_in_every_window(agent):
    agent.system, agent.tools, agent.history = "", [], list(LEAD)
    agent.ask("Build.", *([think(f"Step {n}."), shell(n)] for n in range(10)), "Built.")
    assert "run0 3:" in agent.use("ctx_history", op="read", seq=4)
    seen = agent.model.last
    assert ANCHOR in seen.text and agent.model.cache_breaks == 1 and "tools" not in seen.body
    tools, rules = seen.body["input"][:2]
    assert tools["tools"][:2] == LEAD[0]["tools"] and rules["content"][:-1] == LEAD[1]["content"]
    assert "turnleaf_new_context" in seen.tools and "make step0" in agent.archived()


def test_a_custom_calls_output_keeps_its_type_as_a_pointer_and_beside_our_calls(new_agent):
    agent = new_agent("responses", window=16_000, told=False).hear("Build.")
    for n in range(9):
        agent.recall(think("Hm."), shell(n))
    agent.ask("Go on.", [shell(9), call("ctx_notes", op="list")], "Done.")
    outputs = [item for item in agent.model.last.body["input"] if item["type"] == "custom_tool_call_output"]
    assert len(outputs) == 10 and "seq" in outputs[0]["output"]


def test_encrypted_reasoning_comes_back_before_our_call_and_where_the_agent_left_it_out(agent):
    agent.ask("Hello.", [think("One."), call("ctx_notes", op="list")], [think("Two."), "Hi."])
    sealed = [item["encrypted_content"] for item in agent.history if item["type"] == "reasoning"]
    agent.history = [item for item in agent.history if item["type"] != "reasoning"]
    agent.ask("Again.")
    assert [part.id for part in agent.model.last.parts if part.kind == "think"] == sealed and len(sealed) == 2


def test_a_plain_string_is_a_request(agent):
    agent.fields = {"input": "Hello."}
    assert agent.step(call("ctx_notes", op="list"), "Hi.").text == "Hi." and agent.archived()[0] == "Hello."


def test_the_agent_is_told_that_reasoning_is_counted(agent):
    assert agent.hear("Hello.").send().headers["x-reasoning-included"] == "true"
    assert agent.hear("/rescue status").send().headers["x-reasoning-included"] == "true"


def test_a_websocket_attempt_is_turned_away_with_426(server):
    key = base64.b64encode(bytes(16)).decode()
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13", "sec-websocket-key": key}
    assert server.fetch("GET", "/to/rig/v1/responses", headers=headers).status == 426


@pytest.mark.parametrize("field", ["previous_response_id", "conversation"])
def test_a_history_that_the_provider_keeps_passes_through_unmanaged(agent, field):
    agent.fields = {field: "kept_upstream"}
    body = agent.hear("Hello.").body
    assert agent.send("Hi.").status == 200 and agent.model.last.body == body
    state = agent.state()
    assert not state["archivable"] and "cannot manage" in state["reason"]


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("shell", [{"stdout": filler("log", 9_000), "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]),
        ("computer", {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{'A' * 400_000}"}),
    ],
    ids=["shell", "computer"],
)
def test_an_output_with_a_shape_keeps_it_when_it_is_cut(new_agent, tool, output):
    agent = new_agent("responses", window=8_000).hear("Look.")
    agent.history.append({"type": f"{tool}_call", "call_id": "one", "action": {}})
    agent.history.append({"type": f"{tool}_call_output", "call_id": "one", "output": output})
    agent.step()
    [sent] = [item["output"] for item in agent.model.last.body["input"] if "output" in item]
    assert type(sent) is type(output) and sent != output
