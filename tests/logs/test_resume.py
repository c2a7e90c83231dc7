"""A session that is both in a log and on the wire is one session."""

from collections import Counter

import pytest

from engine.agents.pi.log import COMPACTED
from tests.logs.writers import Claude, Codex, Dsh, Pi
from tests.rig import Agent, Part, say

WIRES = {
    Dsh: ("messages", "x-deepseek-harness-session-id"),
    Claude: ("messages", "x-claude-code-session-id"),
    Codex: ("responses", "thread-id"),
    Pi: ("chat", "x-nothing"),
}
RULES = "<system-reminder>\nCodebase and user instructions: use tabs.\n</system-reminder>"


class Both:
    """An agent that writes its log as it goes."""

    def __init__(self, server, writer):
        protocol, header = WIRES[writer]
        self.agent = Agent(server, protocol)
        self.log = writer(self.agent.session)
        self.agent.headers = {header: self.agent.session, "authorization": "Bearer dummy-key"}

    def offline(self, label):
        """A turn without calls, then one with. The label makes the history this test's own."""
        for request, text, results in [(f"Hello {label}.", f"Hi {label}.", []), (f"Do {label}.", "", [f"{label} out"])]:
            injected = [RULES] if isinstance(self.log, Claude) and not self.agent.history else []  # its log lacks these
            self.agent.hear(*injected, request)
            self.log.ask(request)
            self._reply(text or f"Doing {label}.", results)
        self._reply(f"Done {label}.", [])

    def _reply(self, text, results):
        self.log.reply(text, *results)
        calls = [Part("call", '{"command": "make 0"}', id, "bash", result) for id, _, result in self.log.calls]
        self.agent.recall(say(text), *calls)

    def bring(self, folder):
        done = self.agent.server.run("import", self.log.save(folder))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def counts(self):
        archived = Counter(self.agent.archived())
        return {archived[text] for text in self.log.texts}


@pytest.mark.parametrize("writer", WIRES)
def test_an_imported_session_that_is_resumed_doubles_nothing(server, writer, tmp_path):
    both = Both(server, writer)
    both.offline(both.agent.session)
    both.bring(tmp_path)
    both.agent.ask("Go on.", "Going.")
    assert both.counts() == {1}
    assert both.agent.archived()[-2:] == ["Go on.", "Going."]
    assert "nothing new" in both.bring(tmp_path)
    assert not both.agent.model.invalid


@pytest.mark.parametrize("writer", WIRES)
def test_a_log_adds_nothing_to_what_the_gateway_saw(server, writer, tmp_path):
    both = Both(server, writer)
    both.offline(both.agent.session)
    both.agent.ask("Go on.", "Going.")
    assert "nothing new" in both.bring(tmp_path)
    both.agent.ask("And on.", "Still going.")
    assert (both.counts(), both.agent.archived()[-1]) == ({1}, "Still going.")


@pytest.mark.parametrize("writer", WIRES)
def test_a_log_that_words_a_turn_differently_adds_neither_events_nor_cost(server, writer, tmp_path):
    both = Both(server, writer)
    both.offline(both.agent.session)
    both.log.usage = 500
    for request, reply in [("Ok.", "Sure."), ("Next.", "Yes."), ("Ok.", "Sure.")]:
        both.agent.ask(f"The editor has b.py open, at line 12 of 400.\n{request}", reply)
        both.log.ask(request).reply(reply)
    before = server.api("GET", "/sessions")["items"][0]
    assert "nothing new" in both.bring(tmp_path)
    both.log.ask("Ok.").reply("Sure.")  # without Turnleaf
    assert "2 events" in both.bring(tmp_path)
    after = next(row for row in server.api("GET", "/sessions")["items"] if row["id"] == both.agent.session)
    assert after["unpricedCalls"] == before["unpricedCalls"] + 1


def test_the_model_recalls_what_an_imported_compaction_hid(server, tmp_path):
    both = Both(server, Pi)
    both.offline("otter")
    both.agent.history = []
    both.agent.hear(COMPACTED.format(both.agent.session))
    both.log.compact(both.agent.session).rows[-1].pop("firstKeptEntryId")
    both.offline(both.agent.session)
    both.bring(tmp_path)
    assert "otter out" in both.agent.use("ctx_history", op="search", query="otter")
    assert "otter" not in both.agent.model.seen[0].text
    assert (both.counts(), both.agent.state()["windowNo"]) == ({1}, 2)
