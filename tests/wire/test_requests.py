"""Requests into blocks and back."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context.events import Kind, Role
from engine.context.traits import Traits
from engine.wire.codec import dumps
from engine.wire.history import read_history
from engine.wire.prompt import prompt_of
from engine.wire.protocol import ToolSpec
from engine.wire.render import pack
from engine.wire.request import BadBodyError, parse_request
from tests.rig import DIALECTS, Agent, Model, call, image, say, think
from tests.wire.test_streams import WIRES

pytestmark = pytest.mark.quick

NOWHERE = SimpleNamespace(provider=SimpleNamespace(model=Model))
SAID = {"type": "output_text", "text": "Looking.", "annotations": []}
HAZARDS = "nul \0, half \ud83d, <|endoftext|>, 窗口 🍂"

texts = st.text('aZ"\\\0窗🍂\ud83d', min_size=1, max_size=6)
calls = st.builds(lambda text, result: call("bash", command=text, result=result), texts, texts | st.builds(image))
turns = st.lists(
    st.tuples(
        st.lists(texts | st.builds(image), min_size=1, max_size=2),
        st.lists(texts.map(think), max_size=1),
        texts.map(say),
        st.lists(calls, max_size=2),
    ),
    min_size=1,
    max_size=3,
)


def agent_after(protocol, turns):
    agent = Agent(NOWHERE, protocol)
    for said, thoughts, text, made in turns:
        agent.hear(*said).recall(*thoughts, text, *made)
    return agent


def request_of(agent, **spelling):
    return parse_request(WIRES[agent.protocol], json.dumps(agent.body, **spelling).encode())


def history_of(agent, earlier=None, **spelling):
    return read_history(WIRES[agent.protocol], request_of(agent, **spelling).messages, earlier)


def blocks_of(agent):
    return [block for message in history_of(agent).messages for block in message.blocks]


def squashed(parts):
    return [(part.kind, part.id, part.text) for part in parts if part.kind != "user"], "".join(
        part.text for part in parts if part.kind == "user"
    ).replace("\n", "")


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=40)
@given(turns=turns)
def test_blocks_from_the_archive_read_as_the_agents_own_messages_did(protocol, turns):
    agent, dialect = agent_after(protocol, turns), DIALECTS[protocol]
    messages = history_of(agent).messages
    untouched = [raw for message in messages for raw in pack(WIRES[protocol], list(message.blocks), Traits())]
    assert untouched == request_of(agent).messages
    written = [
        json.loads(bytes(raw))
        for message in messages
        for raw in pack(WIRES[protocol], [block.detached() for block in message.blocks], Traits())
    ]
    before, after = (list(dialect.parts({dialect.HISTORY: messages})) for messages in (agent.history, written))
    assert squashed(after) == squashed(before)


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=40)
@given(turns=turns, shared=st.integers(0, 12), other=turns)
def test_a_history_reads_the_same_whatever_was_read_before(protocol, turns, shared, other):
    agent, earlier = agent_after(protocol, turns), agent_after(protocol, other)
    earlier.history = agent.history[:shared] + earlier.history[shared % 3 :][: shared % 4]
    assert history_of(agent, history_of(earlier)) == history_of(agent)


@settings(max_examples=40)
@given(turns=turns)
def test_a_history_has_one_identity_in_every_protocol_and_spelling(turns):
    turns = [([text for text in said if isinstance(text, str)] or ["Go."], *rest) for said, *rest in turns]
    agents = [agent_after(protocol, turns) for protocol in DIALECTS]
    histories = [history_of(agent, **spelling) for agent in agents for spelling in ({}, {"indent": 1})]
    assert len({history.messages[-1].key for history in histories}) == 1


def test_cache_marks_and_block_spelling_are_no_part_of_identity():
    plain, marked = Agent(NOWHERE, "messages"), Agent(NOWHERE, "messages")
    plain.history = [{"role": "user", "content": "Hello."}]
    marked.hear("Hello.").history[0]["content"][0]["cache_control"] = {"type": "ephemeral"}
    assert history_of(plain).messages[0].key == history_of(marked).messages[0].key


@pytest.mark.parametrize("text", ["plain", HAZARDS])
def test_a_body_survives_being_split_and_joined(protocol, text):
    agent = Agent(NOWHERE, protocol).hear(text)
    agent.fields = {"tools": None, "user": text, "seed": 2**70, "top_p": 0.1, "new": {"a": [None, text]}, "off": False}
    request = request_of(agent)
    assert json.loads(request.body()) == agent.body
    assert (request.model, request.streams, request.get("user")) == (agent.model.name, True, text)
    assert (prompt_of(request).system, prompt_of(request).tool_names) == (agent.system, frozenset())
    assert [block.text for block in request.protocol.read(json.loads(bytes(request.messages[-1])))] == [text]


def test_a_lone_surrogate_leaves_every_message_the_bytes_that_it_came_as():
    messages = [rb'{"role": "user",  "content": "%s"}' % text for text in (b"a", rb"\uD83D", rb"\\ud \ud83c\udf42")]
    body = rb'{"metadata": {"id": "s", "note": "\udc00"}, "keys": {"\ud83d": 1}, "messages": [%s]}' % b",".join(
        messages
    )
    request = parse_request(WIRES["chat"], b"\xef\xbb\xbf" + body)
    assert list(map(bytes, request.messages)) == messages and json.loads(request.body()) == json.loads(body)
    assert bytes(request.fields["metadata"]["id"]) == b'"s"'


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"", "not valid JSON"),
        (b'{"messages": [', "not valid JSON"),
        (b'{"model": "\xff"}', "not valid JSON"),
        (b"{} {}", "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"messages": ' + b"[" * 200_000, "nested"),
    ],
    ids=["empty", "cut off", "no UTF-8", "two objects", "a list", "nested"],
)
def test_a_bad_body_is_refused_with_its_cause(body, complaint):
    with pytest.raises(BadBodyError, match=complaint):
        parse_request(WIRES["chat"], body)


@pytest.mark.parametrize("system", ["", "Be brief."])
def test_our_tools_and_briefing_come_after_the_agents_own(protocol, system):
    agent = Agent(NOWHERE, protocol)
    agent.system = system
    fields = prompt_of(request_of(agent)).fields
    equipped = WIRES[protocol].inject_tools(fields, [ToolSpec("ours", "Ours.", {"type": "object"})], "BRIEFING")
    assert [tool["name"] for tool in agent.dialect.tools(equipped)] == ["bash", "read", "ours"]
    assert " ".join(part.text for part in agent.dialect.parts(equipped)).split() == [*system.split(), "BRIEFING"]


@pytest.mark.parametrize(("size", "tokens"), [((750, 100), 100), ((8000, 6000), 1600)])
def test_an_image_counts_by_its_pixels_and_not_its_bytes(protocol, size, tokens):
    [block] = blocks_of(Agent(NOWHERE, protocol).hear(image(*size, size=500_000)))
    assert (block.kind, block.text, block.media_tokens) == (Kind.IMAGE, "[image {}×{}]".format(*size), tokens)


def test_an_unknown_part_is_written_back_as_it_came(protocol):
    agent, unknown = Agent(NOWHERE, protocol).hear("Listen.", "Now."), {"type": "hologram", "depth": [1, HAZARDS]}
    agent.history[0]["content"][1] = unknown
    [message] = pack(WIRES[protocol], [block.detached() for block in blocks_of(agent)], Traits())
    assert json.loads(bytes(message))["content"][1] == unknown


@pytest.mark.parametrize(
    ("item", "role"),
    [
        ({"type": "web_search_call", "id": "ws_1", "status": "completed"}, Role.ASSISTANT),
        ({"type": "item_reference", "id": "msg_1"}, Role.ASSISTANT),
        ({"id": "msg_1"}, Role.ASSISTANT),
        ({"type": "message", "role": "assistant", "phase": "commentary", "content": [SAID]}, Role.ASSISTANT),
        ({"type": "mcp_approval_request", "id": "m_1", "name": "deploy", "arguments": "{}"}, Role.ASSISTANT),
        ({"type": "mcp_approval_response", "approval_request_id": "m_1", "approve": True}, Role.TOOL),
        ({"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}}, Role.ASSISTANT),
        ({"type": "local_shell_call_output", "id": "c", "output": "a.txt"}, Role.TOOL),
        ({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "ls -l"}, Role.ASSISTANT),
        ({"type": "custom_tool_call_output", "call_id": "c", "output": "a.txt"}, Role.TOOL),
        ({"type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": "No such file"}, Role.TOOL),
        ({"type": "tool_search_output", "call_id": "c", "tools": [{"name": "found"}]}, Role.TOOL),
        ({"type": "compaction", "encrypted_content": "opaque"}, Role.SYSTEM),
    ],
    ids=lambda value: value.get("type", "untyped") if isinstance(value, dict) else "",
)
def test_responses_items_keep_their_side_and_their_fields(item, role):
    [block] = WIRES["responses"].read(item)
    assert block.role is role
    assert json.loads(dumps(WIRES["responses"].write([block], {}, Traits()))) == item
