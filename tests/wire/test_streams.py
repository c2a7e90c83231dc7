"""Replies on their way to the agent, as streams and whole."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import wire
from engine.context.budget import Usage
from engine.context.events import Kind
from engine.wire import codec
from engine.wire.codec import FrameSplitter
from tests.rig import DIALECTS, Part, call, say, think
from tests.rig.dialects import framed, unframed
from tests.rig.script import Ending

WIRES = {protocol.NAME: protocol for protocol in wire.PROTOCOLS}
OURS = ("ctx_notes", "new_context")
KINDS = {"say": Kind.TEXT, "think": Kind.THOUGHT, "call": Kind.CALL}

texts = st.text('a Z\n\r"\\\0\u2028\x85窗🍂\ud83d', min_size=1, max_size=8)
calls = st.builds(
    lambda name, text: call(name, text=text), st.sampled_from(["bash", "new", "ctx_notes2", *OURS]), texts
)
replies = st.tuples(
    st.lists(texts.map(think), max_size=1), st.lists(texts.map(say), max_size=1), st.lists(calls, max_size=3)
).map(lambda lists: [part for parts in lists for part in parts])
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(["", "x", "ctx_notes", "tool_use"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "id", "index"]), inner),
    max_leaves=3,
)


def events_of(protocol, parts, tokens=100):
    return list(DIALECTS[protocol].events(parts, Ending("model", tokens, 7, None)))


def bytes_of(events):
    return b"".join(map(framed, events))


def relay(protocol, *rounds):
    """What the agent gets of some rounds, each a list of chunks, and the splice after the last."""
    splice, sent = WIRES[protocol].splice(OURS, {}), b""
    for chunks in rounds:
        splice.begin()
        splitter = FrameSplitter()
        for frame in [*(frame for chunk in chunks for frame in splitter.feed(chunk)), *splitter.rest()]:
            sent += splice.feed(frame)
    return sent + splice.emit(splice.closing), splice


def parts_in(protocol, reply):
    dialect = DIALECTS[protocol]
    closing = {"role": "assistant", "content": "."}  # a thought may not come last
    parts = list(dialect.parts({dialect.HISTORY: [*dialect.resend(reply), closing]}))[:-1]
    return [think(part.text) if part.kind == "think" else part for part in parts]


def said(parts, kind):
    return "".join("".join(part.text.split()) for part in parts if part.kind == kind)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=25)
@given(parts=replies, cuts=st.lists(st.integers(0, 3000), max_size=40), stride=st.integers(1, 9))
def test_a_stream_gives_the_same_however_its_bytes_are_split(protocol, newline, parts, cuts, stride):
    stream = b"\xef\xbb\xbf" + bytes_of(events_of(protocol, parts)).replace(b"\n", newline)
    whole, whole_splice = relay(protocol, [stream])
    for edges in (sorted(cuts), range(stride, len(stream), stride)):
        sent, splice = relay(protocol, [stream[a:b] for a, b in pairwise([0, *edges, None])])
        assert (sent, splice.body(), splice.finished) == (whole, whole_splice.body(), True)


@pytest.mark.parametrize("protocol", DIALECTS)
@given(parts=replies)
def test_the_archive_gets_every_block_and_the_agent_all_but_ours(protocol, parts):
    stream = bytes_of(events_of(protocol, parts))
    sent, splice = relay(protocol, [stream])
    reply = WIRES[protocol].read_reply(splice.body())
    assert [(block.kind, json.loads(block.text) if block.call_id else block.text) for block in reply.blocks] == [
        (KINDS[part.kind], part.arguments if part.kind == "call" else part.text) for part in parts
    ]
    assert (reply.usage.input, reply.usage.output) == (100, 7)
    shown = [part for part in parts if part.name not in OURS]
    assert parts_in(protocol, DIALECTS[protocol].gather(unframed(sent))) == shown
    if not any(part.name in (*OURS, "new") for part in parts):
        assert sent == stream


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=40)
@given(earlier=st.lists(replies, min_size=1, max_size=3), last=replies)
def test_several_rounds_reach_the_agent_as_one_reply(protocol, stream, earlier, last):
    dialect = DIALECTS[protocol]
    scripts = [*([*(part for part in parts if part.kind != "call"), call("ctx_notes")] for parts in earlier), last]
    rounds = [events_of(protocol, parts, 1000 - 100 * n) for n, parts in enumerate(scripts)]
    if stream:
        reply = dialect.gather(unframed(relay(protocol, *([bytes_of(events)] for events in rounds))[0]))
    else:
        reply = WIRES[protocol].merge([dialect.gather(events) for events in rounds], OURS, {})
    got, scripted = parts_in(protocol, reply), [part for parts in scripts for part in parts]
    shown = [part for part in last if part.kind == "call" and part.name not in OURS]
    assert [part for part in got if part.kind == "call"] == shown
    assert said(got, "say") == said(scripted, "say")
    thought = iter(said(scripted, "think"))  # those between two texts that became one are left out
    assert all(char in thought for char in said(got, "think")) and said(got, "think").startswith(
        said(scripts[0], "think")
    )
    assert dialect.input_tokens(reply) == 1000 - 100 * len(earlier)
    assert dialect.stop_reason(reply) == dialect.stop_reason(dialect.gather(events_of(protocol, shown)))


def spoiled(value, data):
    """The value with one field somewhere inside it removed or replaced."""
    if not (value and isinstance(value, dict | list)) or not data.draw(st.integers(0, 5)):
        return data.draw(junk)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value = value.copy()
    value[key] = spoiled(value[key], data)
    if not data.draw(st.integers(0, 3)):
        del value[key]
    return value


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=400)
@given(data=st.data())
def test_no_malformed_event_breaks_the_relay(protocol, data):
    events = events_of(protocol, [think("Hm."), say("Hi."), call("bash", a=1), call("ctx_notes", a=1)])
    at = data.draw(st.integers(0, len(events) - 1))
    bad = b"data: %s\n\n" % json.dumps(spoiled(events[at], data)).encode()
    tail = b": the very end\n\n"
    chunks = [bytes_of(events[:at]), bad, bytes_of(events[at + 1 :]), tail]
    assert relay(protocol, chunks)[0].endswith(tail)
    assert relay(protocol, [bytes_of(events)], chunks)[0].endswith(tail)


@pytest.mark.parametrize(
    "error",
    [
        b'data: {"error": {"message": "too long"}}\n\n',
        b"event: error\ndata: too long\n\n",
        b'error: {"code": 400, "message": "too long"}\n\n',
        b'data: {"type": "response.failed", "response": {"error": {"message": "too long"}}}',
    ],
)
def test_nothing_is_sent_before_an_error_that_follows_the_opening(protocol, error):
    splice, splitter = WIRES[protocol].splice(OURS, {}), FrameSplitter()
    frames = splitter.feed(b": processing\n\n" + framed(events_of(protocol, [])[0]) + error) + splitter.rest()
    assert not any(map(splice.feed, frames)) and not splice.opened
    assert splice.error.raw == error and b"too long" in splice.error.data


def test_an_unknown_event_passes_untouched(protocol):
    events = events_of(protocol, [say("Hello there.")])
    stream = bytes_of(events[:3]) + b'event: news\nid: 7\ndata: {"type":  "news"}\n\n' + bytes_of(events[3:])
    assert relay(protocol, [stream])[0] == stream


def test_a_reply_that_breaks_off_keeps_what_came(protocol):
    stream = bytes_of(events_of(protocol, [say("onetwoten")]))
    _, splice = relay(protocol, [stream[: stream.index(b'"ten"')]])
    assert not splice.finished
    assert [block.text for block in WIRES[protocol].read_reply(splice.body()).blocks] == ["onetwo"]


def test_an_endless_event_is_refused(monkeypatch):
    monkeypatch.setattr(codec, "MAX_FRAME_BYTES", 1 << 20)
    with pytest.raises(codec.TooLongError, match="1 MiB"):
        FrameSplitter().feed(b"data: " + b"x" * (1 << 20))


def test_our_own_answer_reads_the_same_streamed_and_whole(protocol):
    answer = WIRES[protocol].answer("✅ Done \ud83d", "model", Usage(12, 3))
    streamed = DIALECTS[protocol].gather(unframed(WIRES[protocol].stream(answer)))
    assert parts_in(protocol, streamed) == parts_in(protocol, answer) == [say("✅ Done \ud83d")]
    assert DIALECTS[protocol].input_tokens(streamed) == 12


def chunk(reason=None, **delta):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def piece(index, name, arguments="", **fields):
    return chunk(tool_calls=[{"index": index, "function": {"name": name, "arguments": arguments}} | fields])


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "ctx_", id="a"), piece(0, "notes", "{}"), piece(1, "bash", "{}", id="b")],
        [piece(0, "ctx_notes", "{", id="a"), piece(0, "ctx_notes", "}"), piece(1, "bash", "{}", id="b")],
        [piece(0, "ctx_notes", "{}", id="a"), piece(0, "bash", "{}", id="b")],
        [piece(0, "ctx_notes", id="a"), piece(1, "bash", "{", id="b"), piece(0, "", "{}"), piece(1, "", "}")],
    ],
    ids=["name in pieces", "name repeated", "index reused", "interleaved"],
)
def test_chat_calls_are_told_apart_however_a_server_streams_them(pieces):
    sent, splice = relay("chat", [bytes_of([*pieces, chunk("tool_calls"), "[DONE]"])])
    assert parts_in("chat", DIALECTS["chat"].gather(unframed(sent))) == [Part("call", "{}", "b", "bash")]
    blocks = wire.chat.read_reply(splice.body()).blocks
    assert [(block.name, block.text) for block in blocks] == [("ctx_notes", "{}"), ("bash", "{}")]


def test_chat_usage_in_an_empty_choice_survives_a_hidden_round():
    first = events_of("chat", [say("One."), call("ctx_notes")])
    usage = chunk(role="assistant", content="") | {"usage": {"prompt_tokens": 55}}
    sent, _ = relay("chat", [bytes_of(first)], [bytes_of([chunk(content="Two."), chunk("stop"), usage, "[DONE]"])])
    assert unframed(sent)[-2]["usage"] == {"prompt_tokens": 55}


def test_messages_cache_counts_of_an_earlier_round_are_not_added():
    last = events_of("messages", [say("Two.")])
    last[0]["message"]["usage"] = {"input_tokens": 55}
    sent, _ = relay("messages", [bytes_of(events_of("messages", [say("One."), call("ctx_notes")]))], [bytes_of(last)])
    assert DIALECTS["messages"].input_tokens(DIALECTS["messages"].gather(unframed(sent))) == 55


def test_messages_block_that_is_withdrawn_gives_up_its_index():
    start, _, *withdrawn, _, _ = events_of("messages", [say("Never mind.")])
    withdrawn[-1]["incomplete"] = True
    stream = bytes_of([start, *withdrawn, *events_of("messages", [say("Hello.")])[2:]])
    sent, splice = relay("messages", [stream])
    assert sent == stream and splice.body()["content"] == [{"type": "text", "text": "Hello."}]


def test_responses_without_output_indexes_still_hide_our_calls():
    events = events_of("responses", [call("ctx_notes", op="read"), call("bash", command="ls")])
    sent, splice = relay("responses", [bytes_of({k: v for k, v in e.items() if k != "output_index"} for e in events)])
    assert b"ctx_notes" not in sent and b"read" not in sent and b"bash" in sent
    assert [block.name for block in wire.responses.read_reply(splice.body()).blocks] == ["ctx_notes", "bash"]


def test_responses_failure_in_a_later_round_keeps_the_first_id():
    first = events_of("responses", [say("One."), call("ctx_notes")])
    failure = {"type": "response.failed", "response": {"id": "later", "error": {"message": "Overloaded"}}}
    _, splice = relay("responses", [bytes_of(first)], [framed(failure)])
    assert unframed(splice.error.raw)[0]["response"] == failure["response"] | {"id": first[0]["response"]["id"]}
