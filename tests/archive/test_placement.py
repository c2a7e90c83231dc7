"""Placement by itself, on a tree in memory. docs/placement.md explains it."""

from pathlib import Path

import pytest

from engine.agents import GENERIC
from engine.archive import models
from engine.archive.placement import place
from engine.archive.tree import Tree
from engine.context.events import Block, Kind, Label, Role, Tag, Trigger
from engine.context.identity import hashed
from engine.context.message import message_of
from engine.context.options import Options
from tests import rig

pytestmark = pytest.mark.quick

PAGE = Path(__file__).parents[2] / "docs/placement.md"
SUMMARY = "This session is being continued from a previous conversation. The test is fixed."


class Session:
    """The tests' one way into the engine. A message is a block, or a list of blocks."""

    def __init__(self, *, remembers=True):
        self.tree, self.remembers, self.messages = Tree(models.Session(name="placed")), remembers, []

    @property
    def events(self):
        return self.tree.events

    @property
    def window(self):
        return self.tree.index.window_at(self.tip)

    def send(self, *history):
        """Place a request, and give the seqs of its path."""
        earlier, self.messages = self.messages if self.remembers else [], []
        for blocks in (each if isinstance(each, list) else [each] for each in history):
            message = message_of(blocks, self.messages[-1] if self.messages else None)
            # Placement skips the messages that are the very objects of the last request.
            self.messages.append(next((old for old in earlier if old == message), message))
        placed = place(self.tree, self.messages, GENERIC, Options())
        self.path, self.asked, self.tip = placed.path, placed.end, placed.seq
        self.tree.session.head = self.tip
        return [event.seq for event in self.path]

    def add(self, block, tag=Tag.PLAIN, key=0):
        self.tip = self.tree.session.head = self.tree.add(self.tip, block, Label(tag), key=key).seq

    def hidden_round(self):
        self.add(call("ctx_notes"), Tag.HIDDEN)
        self.add(result("ctx_notes", "its result"), Tag.HIDDEN)

    def answer(self, *blocks):
        """Archive the model's reply, as a step does."""
        for block in blocks[:-1]:
            self.add(block)
        self.add(blocks[-1], key=key_of(self.asked.key, *blocks))


def key_of(before, *blocks):
    return hashed(before, *message_of(blocks, None).fingerprints)


def user(text):
    return Block(Role.USER, Kind.TEXT, text)


def say(text):
    return Block(Role.ASSISTANT, Kind.TEXT, text)


def think(text):
    return Block(Role.ASSISTANT, Kind.THOUGHT, text)


def call(name, arguments="{}"):
    return Block(Role.ASSISTANT, Kind.CALL, arguments, f"call_5f0c2a9e71b3_{name}", name)


def result(name, text):
    return Block(Role.TOOL, Kind.RESULT, text, call(name).call_id)


ASK, BASH, FAILED, FIXED = user("Fix the test."), call("bash"), result("bash", "1 failed"), say("Fixed.")
TURN = (ASK, BASH, FAILED, FIXED)


@pytest.fixture(params=[True, False], ids=["from the last request", "from the root"])
def session(request):
    return Session(remembers=request.param)


def parents(session):
    return {seq: event.parent for seq, event in session.events.items()}


def asides(session):
    return [(event.parent, event.block.text) for event in session.events.values() if event.tag is Tag.ASIDE]


def test_a_longer_history_archives_only_what_is_new(session):
    assert session.send(ASK) == [1]
    session.answer(BASH)
    assert session.send(ASK, BASH, FAILED) == [1, 2, 3]
    assert session.send(*TURN, user("Push.")) == [1, 2, 3, 4, 5]
    assert parents(session) == {1: 0, 2: 1, 3: 2, 4: 3, 5: 4}


def test_the_same_words_later_on_are_another_event(session):
    assert session.send(user("Go on."), say("Done."), user("Go on."), say("Done.")) == [1, 2, 3, 4]


def test_a_rewind_branches_and_the_old_branch_can_be_taken_again(session):
    session.send(*TURN, user("Push."), say("Pushed."))
    assert session.send(*TURN, user("Commit.")) == [1, 2, 3, 4, 7]
    assert session.send(*TURN, user("Push."), say("Pushed."), user("Thanks.")) == [1, 2, 3, 4, 5, 6, 8]
    assert (parents(session)[7], parents(session)[8]) == (4, 6)


@pytest.mark.parametrize(("kept", "path"), [("First try.", [1, 2, 3, 4, 6]), ("Second try.", [1, 5, 6])])
def test_after_a_retry_the_path_has_the_reply_that_the_agent_kept(session, kept, path):
    session.send(ASK)
    session.hidden_round()
    session.answer(say("First try."))
    assert session.send(ASK) == [1]
    session.answer(say("Second try."))
    assert session.send(ASK, say(kept), user("Go on.")) == path


def test_a_pruned_result_keeps_its_place_and_both_versions_are_archived_once(session):
    session.send(*TURN)
    pruned = (ASK, BASH, result("bash", "[pruned]"), FIXED)
    assert session.send(*pruned) == session.send(*TURN) == session.send(*pruned) == [1, 2, 3, 4]
    assert (session.path[2].block.text, session.events[3].block.text) == ("[pruned]", "1 failed")
    assert asides(session) == [(3, "[pruned]")]


def test_a_rewritten_message_keeps_its_place_and_both_versions_are_archived(session):
    session.send(*TURN)
    assert session.send(user("Fix the unit test."), *TURN[1:], user("Push.")) == [1, 2, 3, 4, 6]
    assert (session.path[0].block.text, session.events[1].block.text) == ("Fix the unit test.", "Fix the test.")
    assert asides(session) == [(1, "Fix the unit test.")]


def chat(*numbers):
    return [each for n in numbers for each in (user(f"Question {n}?"), say(f"Answer {n}. " * 10))]


@pytest.mark.parametrize("dropped", [1, 2, 3])
def test_a_history_that_slides_is_not_archived_again(session, dropped):
    session.send(*chat(1, 2, 3))
    assert session.send(*chat(1, 2, 3)[dropped:], user("More.")) == [*range(dropped + 1, 8)]


def test_short_replies_count_together(session):
    history = [each for n in range(12) for each in (user(f"{n}?"), say(f"It is {n}, I think."))]
    session.send(*history)
    assert session.send(*history[4:], user("More.")) == [*range(5, 26)]


def test_one_short_reply_is_a_coincidence(session):
    session.send(user("Is it raining?"), say("Yes."))
    assert session.send(user("Delete everything?"), say("Yes."), user("Why?")) == [3, 4, 5]


@pytest.mark.parametrize("decorated", [[user("<context>…</context> Sure?")], [user("<context>…"), user("Sure?")]])
def test_a_message_that_was_decorated_while_it_was_the_newest_keeps_its_place(session, decorated):
    asked = session.send(*chat(1), decorated)[-1]
    session.answer(say("Yes."))
    assert session.send(*chat(1), user("Sure?"), say("Yes."), user("Good."))[:4] == [1, 2, asked, asked + 1]


def test_a_corrected_reply_branches_and_the_rest_is_found_again(session):
    session.send(*chat(1, 2, 3))
    corrected = [user("Question 1?"), say("Corrected."), *chat(2, 3), user("More.")]
    assert session.send(*corrected) == [1, 7, 3, 4, 5, 6, 8]
    assert session.send(*corrected, say("No.")) == [1, 7, 3, 4, 5, 6, 8, 9]


def test_a_note_in_place_of_dropped_messages_is_no_version_of_one(session):
    session.send(*chat(1, 2, 3))
    assert session.send(user("(Earlier messages were cut.)"), *chat(2, 3)[1:], user("More.")) == [7, 4, 5, 6, 8]


def test_a_long_reply_that_is_repeated_does_not_lead_back(session):
    session.send(*chat(1))
    assert session.send(*chat(1, 1), user("More.")) == [1, 2, 3, 4, 5]


def test_a_reply_is_known_however_the_agent_spaces_and_splits_it(session):
    session.send(ASK)
    session.answer(say("On it. Running.\n"), call("bash", '{"a": 1, "b": 2}'))
    session.send(ASK, [say("On it."), say("Running."), call("bash", '{"b":2,"a":1}')], FAILED)
    assert parents(session) == {1: 0, 2: 1, 3: 2, 4: 3}


def test_a_reminder_a_hidden_round_and_a_dropped_thought_are_put_back(session):
    session.send(ASK)
    session.add(user("The window is half full."), Tag.REMINDER)
    session.hidden_round()
    session.answer(think("Hm."), BASH)
    assert session.send(ASK, BASH, FAILED) == [1, 2, 3, 4, 5, 6, 7]
    assert [event.seq for event in session.path if event.key] == [1, 6, 7]


def test_a_reminder_that_got_no_reply_stays_before_the_next_message(session):
    session.send(ASK)
    session.add(user("The window is half full."), Tag.REMINDER)
    assert session.send(ASK, user("Well?")) == [1, 2, 3]


def test_an_agents_summary_opens_one_window_at_the_head(session):
    session.send(*TURN)
    assert session.send(user(SUMMARY), user("Push.")) == [5, 6]
    assert (session.events[5].tag, parents(session)[5]) == (Tag.SUMMARY, 4)
    assert session.send(user(SUMMARY), user("Push."), say("Pushed.")) == [5, 6, 7]
    window = session.window
    assert (window.number, window.at, window.trigger, window.anchor) == (2, 4, Trigger.COMPACTION, SUMMARY)


def test_the_steps_that_a_compaction_kept_are_not_archived_again(session):
    session.send(*TURN)
    assert session.send(user(SUMMARY), *TURN[1:], user("Push.")) == [5, 2, 3, 4, 6]


def table(heading):
    """The rows of the page's table that starts with this heading."""
    lines = PAGE.read_text().partition(f"\n| {heading} |")[2].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def words(block):
    return block.name if block.kind is Kind.CALL else block.text


def test_the_documented_example_is_what_happens(session):
    replies = [BASH, FIXED, say("Pushed."), say("Committed."), None]
    blocks = {words(block): block for block in [FAILED, *filter(None, replies)]}
    for (number, history, path), reply in zip(table("Request"), replies, strict=True):
        sent = session.send(*(blocks.get(text, user(text)) for text in history.split(" / ")))
        assert " ".join(map(str, sent)) == path
        if number == "1":
            session.hidden_round()
        if reply:
            session.answer(reply)
    events = session.events.values()
    names = {0: "0"} | {event.key: f"k{event.seq}" for event in events if event.key}

    def key(event):
        return "".join(f"h({name}, …)" for before, name in names.items() if key_of(before, event.block) == event.key)

    assert [[str(e.seq), str(e.parent), key(e), words(e.block), e.tag] for e in events] == table("seq")


def test_the_documented_example_leaves_the_same_tree_through_the_gateway(agent):
    agent.ask("Fix the test.", rig.call("ctx_notes", op="list"), rig.call("bash", result="1 failed"), "Fixed.")
    before = list(agent.history)
    agent.ask("Push.", "Pushed.")
    agent.history = before
    agent.ask("Commit.", "Committed.")
    agent.history[:1] = agent.dialect.user("Fix the unit test.")
    agent.ask("Thanks.")
    archived = [[str(event["seq"]), str(event["parent"])] for event in agent.events()[:-1]]
    assert archived == [row[:2] for row in table("seq")]
