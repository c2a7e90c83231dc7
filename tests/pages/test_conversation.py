"""How a tree is laid out, and how a call's arguments are read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.pages.calls import arguments_of
from dashboard.pages.conversation import Conversation, lineage, requests_and_answers, tip_after
from dashboard.pages.markup import markdown, marked
from engine.context.events import Block, Event, Kind, Role, Tag

SHAPES = st.tuples(st.integers(1, 4), st.sampled_from(Role), st.sampled_from(Kind), st.sampled_from(Tag))


@given(st.lists(SHAPES, min_size=1, max_size=25))
def test_every_event_of_any_tree_has_a_place_on_the_path_through_it(shapes):
    events = {}
    for seq, (back, role, kind, tag) in enumerate(shapes, 1):
        parents = [0, *(event.seq for event in events.values() if event.tag is not Tag.ASIDE)]
        events[seq] = Event(seq, parents[-back:][0], Block(role, kind, "text", "call_0"), 1, seq, tag)
    for seq in events:
        assert seq in Conversation(lineage(events, tip_after(events, seq)), events).places


@pytest.mark.parametrize(
    "call",
    [
        json.dumps({"file_path": "a", "old_string": "x", "new_string": "y"}),
        json.dumps({"newText": "y", "oldText": "x"}),
        json.dumps({"path": "a", "edits": [{"old_str": "x", "new_str": "y"}]}),
        json.dumps({"patchText": "*** Begin Patch\n@@\n-x\n+y\n*** End Patch"}),
        "*** Begin Patch\n*** Update File: a\n-x\n+y\n*** End Patch",
    ],
)
def test_each_spelling_of_an_edit_is_a_diff(call):
    runs = [run for argument in arguments_of(call) for run in argument.diff if run[0] != "hunk"]
    assert runs == [("removed", "-x"), ("added", "+y")]


def test_highlighting_touches_neither_tags_nor_entities():
    assert marked(markdown("**strong** & amp"), "strong amp") == (
        "<p><strong><mark>strong</mark></strong> &amp; <mark>amp</mark></p>\n"
    )


def test_parent_links_to_its_sub_agents(client, archive):
    archive("Begin.", "Delegating.", name="parent")
    archive("Look it up.", name="child", parent_name="parent")
    assert client.get("/sessions/parent/").text.count('href="/sessions/child/"') == 2  # in place, and in the list


def test_unchanged_lines_far_from_an_edit_show_only_for_a_search():
    call = json.dumps({"old_string": "far\n" + "near\n" * 3 + "x", "new_string": "far\n" + "near\n" * 3 + "y"})
    assert "far" not in arguments_of(call)[0].diff[0][1]
    assert "far" in arguments_of(call, whole=True)[0].diff[0][1]


def test_answer_to_a_notice_does_not_hide_the_answer_to_the_request():
    request, notice = (Role.USER, Kind.TEXT, Tag.PLAIN), (Role.USER, Kind.TEXT, Tag.INJECTED)
    words, call = (Role.ASSISTANT, Kind.TEXT, Tag.PLAIN), (Role.ASSISTANT, Kind.CALL, Tag.PLAIN)
    shapes = enumerate([request, words, call, words, notice, words], 1)
    path = [Event(seq, seq - 1, Block(role, kind, "text"), 1, seq, tag) for seq, (role, kind, tag) in shapes]
    assert requests_and_answers(Conversation(path, {}).rows) == [0, 3, 5]
