"""Paths through a session, written out or generated, and what the laws say of any window on them."""

import json
from itertools import count, pairwise

from hypothesis import strategies as st
from msgspec.structs import replace

from engine.context.budget import Budget, Source
from engine.context.events import Block, Event, Kind, Role, Tag, Window
from engine.context.options import Options
from engine.context.snapshot import Snapshot
from engine.context.standing import STATE
from engine.context.tokens import count_block


class Path(list):
    """Each method adds events and returns the path. Sizes are in tokens, roughly."""

    def add(self, role, kind, size, tag=Tag.PLAIN, topic="", **fields):
        seq = len(self) + 1
        text = f"<{seq} " + "word " * (size * 3 // 4) + f"{seq}>"
        block = Block(role, kind, json.dumps({"command": text}) if kind is Kind.CALL else text, **fields)
        self.append(Event(seq, seq - 1, block, count_block(block), 0, tag, topic))
        return self

    def request(self, size=10):
        return self.add(Role.USER, Kind.TEXT, size)

    def image(self):
        return self.add(Role.USER, Kind.IMAGE, 1, media=b"x" * 100_000, media_tokens=600)

    def standing(self, topic="rules", size=20):
        return self.add(Role.USER, Kind.TEXT, size, Tag.STANDING, topic and STATE + topic)

    def injected(self, role=Role.USER):
        return self.add(role, Kind.TEXT, 10, Tag.INJECTED)

    def reminder(self):
        return self.add(Role.USER, Kind.TEXT, 30, Tag.REMINDER, "25%")

    def command(self):
        return self.add(Role.USER, Kind.TEXT, 2, Tag.COMMAND).add(Role.ASSISTANT, Kind.TEXT, 20, Tag.COMMAND)

    def answer(self, size=10, thought=0):
        return (self.add(Role.ASSISTANT, Kind.THOUGHT, thought) if thought else self).add(
            Role.ASSISTANT, Kind.TEXT, size
        )

    def step(self, *outputs, thought=0, arguments=5, tag=Tag.PLAIN):
        """A reply with a call for each output, and the results."""
        ids = [f"call_{number}" for number, _ in zip(count(len(self)), outputs, strict=False)]
        if thought:
            self.add(Role.ASSISTANT, Kind.THOUGHT, thought, tag)
        for call_id in ids:
            self.add(Role.ASSISTANT, Kind.CALL, arguments, tag, call_id=call_id, name="bash")
        for call_id, size in zip(ids, outputs, strict=True):
            self.add(Role.TOOL, Kind.RESULT, size, tag, call_id=call_id, name="bash")
        return self

    def steps(self, number, size, **options):
        for _ in range(number):
            self.step(size, **options)
        return self


sizes = st.sampled_from([5, 5, 40, 300, 1500, 12_000])
thoughts = st.sampled_from([0, 50])
moves = st.one_of(
    st.builds(
        lambda s, t, a: lambda p: p.step(*s, thought=t, arguments=a),
        st.lists(sizes, min_size=1, max_size=3),
        thoughts,
        sizes,
    ),
    st.builds(lambda size: lambda path: path.step(size), sizes),
    st.builds(lambda size: lambda path: path.step(size, thought=20, tag=Tag.HIDDEN), sizes),
    st.builds(lambda a, t, r: lambda path: path.answer(a, t).request(r), sizes, thoughts, sizes),
    st.builds(lambda size: lambda path: path.request(size), sizes),
    st.builds(lambda topic: lambda path: path.standing(topic), st.sampled_from(["rules", "runtime"])),
    st.sampled_from([Path.image, Path.reminder, Path.injected, lambda path: path.injected(Role.SYSTEM)]),
    st.just(lambda path: path.answer().command().request()),
)
stretches = st.lists(st.lists(moves, min_size=1, max_size=12), min_size=1, max_size=4)


def snapshot_of(path, size=8000, window=None, *, prompt=300, scale=1.0, **options):
    window = window or Window()
    budget = Budget(size, Source.CONFIGURED, Options.model_validate(options), scale)
    return Snapshot(list(path), list(path), {e.seq: e for e in path}, window, window.number + 1, budget, prompt)


def through(snapshot, plan):
    """The snapshot once a plan has been applied."""
    return replace(snapshot, window=plan.window, next_number=plan.window.number + 1)


def assert_whole_steps(shown, path):
    """Law 4."""
    assert shown[0].block.role is Role.USER
    calls, results = ([e.block.call_id for e in shown if e.block.kind is kind] for kind in (Kind.CALL, Kind.RESULT))
    assert calls == results
    following = {before.seq: after.seq for before, after in pairwise(shown)}
    for thought, after in pairwise(path):
        if thought.block.kind is Kind.THOUGHT and {thought.seq, after.seq} & {event.seq for event in shown}:
            assert following.get(thought.seq) == after.seq
    seqs = [event.seq for event in shown if event.seq]
    assert len(set(seqs)) == len(seqs)


def lost_orders(shown, path):
    """Law 5: the standing instructions and the newest request that a window does not have verbatim."""
    standing = {event.topic: event for event in path if event.tag is Tag.STANDING}
    newest = [event for event in path if event.is_user_message and event.block.kind is Kind.TEXT][-1:]
    texts = {event.block.text for event in shown}
    return [event for event in [*standing.values(), *newest] if event.block.text not in texts]
