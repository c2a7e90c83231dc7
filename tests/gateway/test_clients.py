"""Ordinary programs: they decorate, slide or share their histories, and must be served and not harmed."""

import uuid
from dataclasses import replace

import pytest

from tests.gateway.test_sessions import rewrite, title_of
from tests.rig import ANCHOR, call, filler


def sessions_of(agent):
    rows = agent.server.api("GET", "/sessions", limit=500)["items"]
    return [row["id"] for row in rows if row["model"] == agent.model.name]


def long_answer():
    return filler(uuid.uuid4().hex, 60)


def nameless(agent):
    del agent.headers["x-session-id"]
    return agent


@pytest.mark.parametrize("named", [True, False])
def test_retrieved_text_on_the_newest_message_costs_no_session_window_or_note(agent, named):
    agent.headers = agent.headers if named else {}
    agent.use("ctx_notes", op="write", text="NOTED")
    for turn in range(4):
        context = f"<context>{filler(f'RETRIEVED{turn}', 3_000)}</context> "
        agent.ask(f"{context}Question {turn}?", long_answer() + filler("long", 3_000))
        rewrite(agent, context, "")
        if turn == 2:
            assert agent.ask("/smart-compact").text.startswith("✅")
    assert "NOTED" in agent.use("ctx_notes", op="read")
    assert f"{ANCHOR}2" in agent.model.last.text and "RETRIEVED" not in agent.model.last.text
    assert len(sessions_of(agent)) == 1


def test_a_sliding_history_is_archived_once_and_keeps_its_notes_through_a_second_try(agent):
    nameless(agent).use("ctx_notes", op="write", text="NOTED")
    answers = [long_answer() for _ in range(5)]
    for turn, answer in enumerate(answers):
        agent.ask(f"Scene {turn}.", answer)
        del agent.history[:-4]
    [agent.session] = sessions_of(agent)
    assert [agent.archived().count(answer) for answer in answers] == [1] * 5
    del agent.history[-2:]
    assert "NOTED" in agent.use("ctx_notes", op="read")


def test_chats_that_open_with_one_long_greeting_stay_apart(new_agent):
    one, other, greeting = nameless(new_agent()), nameless(new_agent()), {"role": "assistant", "content": long_answer()}
    one.history, other.history = [greeting], [greeting]
    one.use("ctx_notes", op="write", text="ONLY-ONE")
    assert "ONLY-ONE" not in other.use("ctx_notes", op="read")


@pytest.mark.parametrize("differs", ["system prompt", "results"])
def test_a_batch_with_numbered_calls_and_no_ids_shares_no_notes(new_agent, differs):
    task, agents = f"Fix test {uuid.uuid4().hex}.", {name: nameless(new_agent()) for name in ("ASH", "ELM", "OAK")}
    for name, agent in agents.items():
        agent.system += name if differs == "system prompt" else ""
        agent.hear(task)
    for step in range(3):
        for name, agent in sorted(agents.items(), reverse=bool(step % 2)):
            notes = [call("ctx_notes", op="append", text=name)] if step or differs == "system prompt" else []
            run = replace(call("bash", result=name if differs == "results" else "ok"), id=f"functions.bash:{step}")
            agent.step(*notes, run)
    for name, agent in agents.items():
        agent.send("A reply that is lost.")
        if differs == "results":
            assert set(agent.use("ctx_notes", op="read").split()) == {name}
        assert all([each for each in agents if each in seen.text] in ([], [name]) for seen in agent.model.seen)


def test_a_second_question_under_one_id_is_archived_and_is_no_title(agent):
    agent.tools = []
    for question, answer in (("How do tides work?", "The moon."), ("What is the title of that book?", "Tides.")):
        agent.history = []
        agent.ask(question, answer)
        assert agent.archived()[-2:] == [question, answer]
    assert title_of(agent) == "How do tides work?"


def test_a_chore_beside_a_conversation_is_archived_and_moves_nothing(agent):
    agent.work("Port the parser.", 5_000)
    state, history, tools = agent.state(), agent.history, agent.tools
    agent.history, agent.tools = [], []
    agent.ask("Is `ls` safe to run?", "Safe.")
    assert agent.archived()[-2:] == ["Is `ls` safe to run?", "Safe."] and not agent.model.last.tools
    assert agent.state() == state and title_of(agent) == "Port the parser."
    agent.history, agent.tools = history, tools
    agent.ask("Go on.")
    assert agent.model.last.extends(agent.model.seen[-3])


def test_a_withdrawn_wording_stays_out_of_a_window_opened_after_a_restart(start_server, new_agent):
    agent = new_agent(on=start_server())
    agent.work("Deploy to PRODUCTION.", 5_000, 5_000)
    rewrite(agent, "Deploy to PRODUCTION.", "Use STAGING only.")
    agent.work("Go on.", "ok")
    agent.server.restart()
    assert agent.post("rollover")["ok"]
    agent.ask("And now?")
    assert "STAGING" in agent.model.last.text and "PRODUCTION" not in agent.model.last.text
