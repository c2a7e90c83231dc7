"""Laws 1, 3, 4 and 5, over generated sessions through the real server. The provider itself enforces law 4."""

import uuid
from itertools import count, pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.rig import DIALECTS, Agent, call, fail, filler, image, think

STANDING = "<system-reminder>\nInstructions from AGENTS.md: never push to main.\n</system-reminder>"
SESSION_HEADER = "x-deepseek-harness-session-id"
OUR_CALLS = [
    ("ctx_notes", {"op": "append", "text": "Noted."}),
    ("ctx_history", {"op": "read", "seq": 2, "to_seq": 9}),
    ("ctx_history", {"op": "search", "query": "parser"}),
    ("new_context", {}),
    ("context_rescue_fold", {}),
]

outputs = st.sampled_from([10, 300, 900, 900, 9_000])
replies = st.tuples(
    st.booleans(), st.booleans(), st.lists(outputs | st.sampled_from(OUR_CALLS), min_size=1, max_size=3)
)
clicks = st.sampled_from(["", "", "", "rollover", "rescue", "undo", "error"])
turns = st.tuples(
    st.sampled_from([10, 900]),
    st.booleans(),
    st.lists(st.tuples(replies, clicks), max_size=4),
    st.sampled_from(["", "/smart-compact", "/rescue", "/rescue status"]),
)
families = st.sampled_from(["claude", "deepseek", "model"])
detours = st.one_of(
    st.tuples(st.just("rewind"), st.integers(1, 3)),
    st.tuples(st.just("fork"), st.integers(0, 2)),
    st.tuples(st.just("retry"), replies),
    st.tuples(st.just("switch"), families),
)


class Session:
    def __init__(self, agent):
        self.agent, self.numbers = agent, count()
        self.texts = set()  # all that anyone said
        agent.headers = {SESSION_HEADER: agent.session}
        self.models = [agent.model]
        self.starts = []  # of each turn: the history's length before it, and its request
        self.lost_reply = None  # what the next request is answered with at its first try
        self.left = set()  # the texts archived in the sessions that were forked from
        self.undone = set()  # the requests that were rewound

    def text(self, tokens):
        self.texts.add(text := filler(f"text{next(self.numbers)}", tokens).strip())
        return text

    def reply(self, thinks, says, calls):
        made = [call("bash", result=self.text(c)) if isinstance(c, int) else call(c[0], **c[1]) for c in calls]
        return [*([think(self.text(10))] if thinks else []), *([self.text(10)] if says else []), *made]

    def turn(self, size, with_image, steps, command):
        agent, start, request = self.agent, len(self.agent.model.seen), self.text(size)
        self.starts.append((len(agent.history), request))
        agent.hear(*([] if agent.history else [STANDING]), request, *([image()] if with_image else []))
        if self.lost_reply:
            self.lose(*self.lost_reply)
        kept, windows = len(agent.model.seen), self.windows()
        rounds = []
        for reply, click in steps:
            rounds.append(self.reply(*reply))
            if any(isinstance(each, int) for each in reply[2]):  # the agent has a tool to run
                agent.step(*rounds)
                rounds = []
                self.between_steps(click)
        assert not agent.step(*rounds, self.text(10)).calls and not agent.model.script
        for seen in agent.model.seen[start:]:
            assert [text for text in (agent.system, STANDING, request) if text not in seen.text] == [], "law 5"
            unasked = "\n".join(seen.texts("user"))  # recall may find what was rewound
            assert [text for text in self.undone if text in unasked] == [], "a rewound request is off the path"
        breaks = sum(not later.extends(earlier) for earlier, later in pairwise(agent.model.seen[kept:]))
        assert breaks <= self.windows() - windows, "law 3"
        if command:
            agent.ask(command)

    def windows(self):
        """How many the session has opened, on all its branches."""
        path = f"/api/sessions/{self.agent.session}/windows"
        response = self.agent.server.fetch("GET", path, None, {"authorization": f"Bearer {self.agent.server.token}"})
        return 0 if response.status == 404 else len(response.json["items"])

    def lose(self, thinks, says, calls):
        """The model answers, but the agent does not get the reply, and so runs none of its calls."""
        reply = self.reply(thinks, says, [each for each in calls if not isinstance(each, int)])
        theirs = [call("bash") for each in calls if isinstance(each, int)]
        assert self.agent.send([*reply, *theirs], *([] if theirs else [self.text(10)])).status == 200
        self.lost_reply = None

    def retry(self, reply):
        self.lost_reply = reply

    def rewind(self, turns):
        for length, request in self.starts[::-1][:turns]:
            del self.agent.history[length:], self.starts[-1]
            self.undone.add(request)

    def fork(self, turns_back):
        self.left |= set(self.agent.archived())
        self.rewind(turns_back)
        self.agent.session = self.agent.headers[SESSION_HEADER] = f"rig-{uuid.uuid4().hex}"

    def switch(self, family):
        self.models.append(self.agent.switch_model(window=8_000, family=family).model)

    def between_steps(self, click):
        if click == "error":
            assert self.agent.send(fail(503, "Busy.")).status == 503
        elif click:
            self.agent.post(click)


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(turns, min_size=3, max_size=5), st.sampled_from(["claude", "deepseek"]), st.booleans(), st.booleans())
def test_the_laws_hold_in_any_session(server, protocol, turns, family, stream, told):
    agent, logged = Agent(server, protocol, window=8_000, told=told, family=family, stream=stream), len(server.faults())
    session = Session(agent)
    for turn in turns:
        session.turn(*turn)
    assert not agent.model.invalid, "law 4"
    assert session.texts <= set(agent.archived()), "law 1"
    assert agent.model.cache_breaks < agent.state()["windowNo"], "law 3"
    assert server.faults()[logged:] == []


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=15, phases=[Phase.generate])
@given(turns, st.lists(st.tuples(detours, turns), min_size=3, max_size=5), families, st.booleans())
def test_the_laws_hold_through_rewinds_forks_retries_and_other_models(server, protocol, first, later, family, stream):
    agent, logged = Agent(server, protocol, window=8_000, family=family, stream=stream), len(server.faults())
    session = Session(agent)
    session.turn(*first)
    for (detour, how), turn in later:
        getattr(session, detour)(how)
        session.turn(*turn)
    assert [complaint for model in session.models for complaint in model.invalid] == [], "law 4"
    assert session.texts <= session.left | set(agent.archived()), "law 1"
    assert server.faults()[logged:] == []


def test_a_retry_leaves_the_reminder_before_it_as_it_was(start_server):
    tiers = [percent / 100 for percent in range(10, 70)]  # so close that a reminder's own tokens pass the next
    agent = Agent(start_server(f"[rollover]\nreminder_tiers = {tiers}\n"), "chat", window=4_000)
    agent.hear(filler("paste", 300)).send(fail(503, "Busy."))
    agent.step()
    assert agent.model.cache_breaks == 0
