"""What the model finds through `ctx_history`, in its own session and in its project."""

import re

import pytest

from tests.projects.test_naming import agent_in
from tests.rig import Agent, call, filler


def search(agent, query, **more):
    return agent.use("ctx_history", op="search", query=query, **more)


def decide(server, folder, decision="We chose NATS for the queue, because Kafka needs a JVM."):
    agent = agent_in(server, folder, "messages")
    agent.work("Port the mailer.", "the ticket is OTTER-4471")
    agent.ask("Which queue?", decision)
    return agent


def test_a_result_comes_with_its_call_and_a_call_with_its_result(server):
    agent = Agent(server)
    both = [call("bash", command="make heron", result="3 passed"), call("bash", command="make", result="a quokka")]
    agent.ask("Build.", both, "Built.")
    assert "3 passed" in search(agent, "heron") and '"make"' in search(agent, "quokka")
    read = agent.use("ctx_history", op="read", seq=2)
    assert "make heron" in read and "3 passed" in read and "quokka" not in read


def test_a_question_comes_with_its_answer(server):
    agent = Agent(server)
    agent.ask("Which queue?", ["Let me look.", call("bash", command="ls")], "It is NATS.")
    agent.ask("Thanks.", "Welcome.")
    assert search(agent, "queue").endswith("Which queue?\n(answer, seq 5: It is NATS.)")


def test_a_long_result_of_a_call_that_is_read_comes_in_part(server):
    agent = Agent(server)
    agent.work("Build.", filler("log", 12_000))
    read = agent.use("ctx_history", op="read", seq=2)
    assert "log 3:" in read and "Read on with op=read seq=3 offset=" in read


def test_an_event_gives_several_passages_at_their_offsets(server):
    agent, log = (
        Agent(server),
        f"{filler('a', 900)}the walrus woke\n{filler('b', 900)}the walrus slept\n{filler('c', 900)}",
    )
    agent.work("Watch.", log)
    found = search(agent, "walrus")
    assert "walrus woke" in found and "walrus slept" in found and len(found) < 2_500
    offset, line = re.search(r"\[… offset (\d+)\]\n(.*)", found).groups()
    assert log[int(offset) :].startswith(line)


def test_the_newer_version_of_a_file_displaces_the_older(server):
    agent, body = Agent(server), "".join(f"setting_{n} = on\n" for n in range(30))
    agent.work("Read it twice.", f"{body}retry limit = 3", f"{body}retry limit = 7")
    found = search(agent, "what is the retry limit?")
    assert "limit = 7" in found and found.count("setting_15") == 1


def test_rewound_text_is_marked_and_comes_last(server):
    agent = Agent(server)
    agent.ask("Hello.", "Hi.")
    kept = list(agent.history)
    agent.ask("Drop the zebra table, zebra by zebra.", "Will do.")
    agent.history = kept
    agent.ask("Keep the zebra table.", "Fine.")
    live, abandoned = search(agent, "zebra").split("\n\n")
    assert "Keep" in live and "ABANDONED" not in live and "Drop" in abandoned and "ABANDONED" in abandoned
    assert "ABANDONED" in agent.use("ctx_history", op="read", seq=3)


def test_receipts_are_neither_found_nor_read(server):
    agent = Agent(server)
    agent.work("Build.", 12_000, 100)
    assert "✅" in agent.ask("/smart-compact").text
    seq = next(event["seq"] for event in agent.events() if "✅" in event["text"])
    assert "✅" not in search(agent, '"opened · archived"') + agent.use("ctx_history", op="read", seq=seq)


@pytest.mark.parametrize("tool", ["mcp__browser__new_context", "team_ctx_notes", "ctx_history"])
def test_an_agents_tool_is_searchable_whatever_its_name(server, tool):
    agent = Agent(server)
    agent.tools = [tool]
    agent.ask("Look.", call(tool, result="The marmot has the tag M-7741."), "Seen.")
    ours = "turnleaf_ctx_history" if tool == "ctx_history" else "ctx_history"
    assert "M-7741" in agent.use(ours, op="search", query="marmot")


def test_a_project_is_listed_searched_and_read(server, shop, protocol):
    earlier, today = decide(server, shop), agent_in(server, shop, protocol)
    assert (
        re.search(r"have \d+ hits?\. Search again with scope=project", own := search(today, "queue"))
        and "JVM" not in own
    )
    found = search(today, "which queue did we choose, and why?", scope="project")
    short, seq = re.search(
        r"\[session (\S+) · .* · seq (\d+) · assistant · \d{4}-\d\d-\d\d.*\nWe chose", found
    ).groups()
    assert earlier.session.startswith(short)
    assert "needs a JVM" in today.use("ctx_history", op="read", session=short, seq=seq)
    assert "OTTER-4471" in search(today, "ticket", session=short)
    assert re.search(f"{short} .* Port the mailer", today.use("ctx_history", op="list", scope="project"))
    assert "asked at seq 1: Port" in today.use("ctx_history", op="list", session=short)


def test_a_newer_decision_comes_before_the_one_that_it_replaced(server, shop):
    decide(server, shop)
    agent_in(server, shop).ask("NATS drops messages.", "Then the queue is Redis Streams from now on.")
    found = search(agent_in(server, shop), "which queue did we choose?", scope="project")
    assert found.index("Redis Streams") < found.index("We chose NATS")


def test_recall_stops_at_the_projects_edge(server, shop):
    earlier = decide(server, shop)
    for stranger in (agent_in(server, f"{shop}-blog"), agent_in(server, "/home/me"), Agent(server)):
        for asked in ({"scope": "project"}, {"session": earlier.session}, {"session": "rig-"}, {}):
            for op in ("search", "read", "list"):
                stranger.use("ctx_history", op=op, query="queue Kafka", seq=3, **asked)
        assert not re.search("JVM|OTTER|mailer|Other sessions", stranger.model.last.text)


def test_a_start_that_several_ids_share_is_refused(server, shop):
    earlier, today = decide(server, shop), agent_in(server, shop)
    assert earlier.session[:13] in today.use("ctx_history", op="read", session="rig-", seq=1)


def test_a_forgotten_session_is_gone_at_once(start_server, shop):
    server = start_server()
    earlier, today = decide(server, shop), agent_in(server, shop)
    assert "JVM" in search(today, "Kafka", scope="project")
    assert server.run("forget", "--yes", earlier.session).returncode == 0
    assert "JVM" not in search(today, "Kafka", scope="project")
    assert "no such session" in today.use("ctx_history", op="read", session=earlier.session, seq=1)


def test_the_command_searches_one_project(server, shop):
    decide(server, shop), decide(server, f"{shop}-blog", "The queue is a plain table.")
    found = server.run("search", "queue", "--project", shop).stdout
    assert "NATS" in found and "plain table" not in found
    assert "is no project" in server.run("search", "queue", "--project").stderr
