"""What agents send beside their steps, in the headers and wording of the real ones."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.agents.dsh.fields import not_for
from engine.wire import messages
from engine.wire.request import parse_request
from tests.rig import ANCHOR, Agent, call, fetch, raw, stall, until

SIDE_QUESTION = "<system-reminder>This is a side question from the user. Answer it directly.</system-reminder>"
CLAUDES_ORDER = "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools."
DSHS_ORDER = "You are now acting as a compaction engine for this AI coding assistant."


def posing(server, protocol, header, **traits):
    agent = Agent(server, protocol, **traits)
    agent.headers[header] = agent.headers.pop("x-session-id")
    return agent


@pytest.fixture
def claude(server):
    return posing(server, "messages", "x-claude-code-session-id", family="claude")


@pytest.fixture
def dsh(server):
    return posing(server, "messages", "x-deepseek-harness-session-id")


def aside(agent, *said, move="Noted.", upto=None, headers=None):
    """A request whose reply does not join the history."""
    history, usual = agent.history, agent.headers
    agent.history, agent.headers = history[:upto], usual | (headers or {})
    answer = agent.hear(*said).step(*([move] if move else []))
    agent.history, agent.headers = history, usual
    return answer.text


@pytest.mark.parametrize("hint", [{}, {"x-claude-code-request-class": "auxiliary"}])
def test_btw_sees_the_live_window_and_moves_nothing(claude, hint):
    claude.work("Build it.", 3000, 3000, 100)
    claude.post("rollover")
    before = claude.state()
    assert aside(claude, SIDE_QUESTION, "What is a linker?", headers=hint) == "Noted."
    assert ANCHOR in claude.model.last.text and claude.state() == before
    claude.work("Test it.", 3000, 100)
    assert "linker?" not in claude.model.last.text + str(claude.post("rollover", preview="true"))


def test_count_tokens_counts_the_live_window(claude, provider):
    claude.work("Build it.", "The first output." + " long" * 3000, 100)
    claude.post("rollover")
    provider.routes["/v1/messages/count_tokens"] = raw('{"input_tokens": 7}', content_type="application/json")
    counted = fetch("POST", f"{claude.url}/count_tokens?beta=true", claude.body, claude.headers)
    assert counted.json == {"input_tokens": 7}
    assert ANCHOR.encode() in provider.others[-1].raw and b" long" * 1000 not in provider.others[-1].raw


def test_a_sub_agent_does_not_wait_for_its_sibling(server, claude):
    slow, quick = (Agent(server, "messages") for _ in range(2))
    for name, child in {"slow": slow, "quick": quick}.items():
        child.headers, child.session = claude.headers | {"x-claude-code-agent-id": name}, f"{claude.session}:{name}"
    released = threading.Event()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(slow.ask, "Look left.", [stall(released), "Left."])
        until(lambda: slow.model.seen)
        assert quick.ask("Look right.", "Right.").text == "Right." and not waiting.done()
        released.set()
    assert (slow.archived(), quick.archived()) == (["Look left.", "Left."], ["Look right.", "Right."])


def test_claudes_compaction_is_known_without_its_hint_and_keeps_its_tags(claude):
    claude.work("Close the </summary> tag.", 3000, 100)
    summary = aside(claude, CLAUDES_ORDER, move=None)
    assert summary.startswith(f"<summary>\n{ANCHOR}2") and summary.count("</summary>") == 1
    assert aside(claude, CLAUDES_ORDER, move=None) == summary
    assert (len(claude.model.seen), claude.state()["windowNo"]) == (3, 2)


def test_notes_after_the_range_that_dsh_compacts_are_kept(dsh):
    dsh.work("Build it.", 3000, 3000)
    older = len(dsh.history)
    dsh.ask("Go on.", call("ctx_notes", op="write", text="The linker is flaky."), call("bash", command="ld"), "Linked.")
    anchor = aside(dsh, DSHS_ORDER, move=None, upto=older, headers={"x-deepseek-harness-compact": "1"})
    assert "The linker is flaky." in anchor
    dsh.history = [*dsh.dialect.user(f"<compacted-summary>{anchor}</compacted-summary>"), *dsh.history[older:]]
    assert "The linker is flaky." in dsh.use("ctx_notes", op="read")
    assert dsh.model.last.text.count(ANCHOR) == 1 and dsh.state()["windowNo"] == 2


def compacted(claude):
    """With notes from before the compaction, and its last turn kept after the summary."""
    claude.work("Build it.", 3000, 3000)
    claude.use("ctx_notes", op="write", text="The linker is flaky.")
    older = len(claude.history)
    claude.work("Link it.", 100)
    claude.history = [*claude.dialect.user(aside(claude, CLAUDES_ORDER, move=None)), *claude.history[older:]]
    return claude


def test_a_fork_of_a_compacted_history_inherits_what_came_before(claude):
    compacted(claude).work("Test it.", 100)
    earlier = list(claude.history)
    claude.work("Ship it.", 100)
    claude.history, claude.headers = earlier, {"x-claude-code-session-id": f"fork-{claude.session}"}
    assert "The linker is flaky." in claude.use("ctx_notes", op="read")


def test_a_window_that_keeps_a_compactions_cut_does_not_repeat_its_anchor(claude):
    compacted(claude).work("Test it.", 3000, 3000)
    before = claude.model.last.texts("user")
    assert claude.post("rollover")["ok"] and claude.post("undo")["ok"]
    claude.ask("Go on.")
    assert claude.model.last.texts("user") == [*before, "Go on."]


def test_a_new_windows_tail_leaves_the_agents_summary_behind(claude):
    claude.work("Build it.", 3000, 3000)
    reread = f"<system-reminder>Result of calling the Read tool:{' long' * 2000}</system-reminder>"
    claude.history = claude.dialect.user(aside(claude, CLAUDES_ORDER, move=None), reread, "Link it.")
    claude.step(call("bash", command="ld"))
    claude.step(call("new_context"), "Ready.")
    claude.ask("Test it.")
    assert claude.state()["windowNo"] == 3 and claude.model.last.text.count(ANCHOR) == 1


def test_a_history_first_met_at_its_compaction_is_archived(dsh):
    dsh.preload("Build it.", "The first output." + " long" * 3000, 3000)
    assert aside(dsh, DSHS_ORDER, move=None, headers={"x-deepseek-harness-compact": "1"}).startswith(ANCHOR)
    assert not dsh.model.seen and any(text.startswith("The first output.") for text in dsh.archived())


def test_with_rollover_off_the_model_summarises_and_the_session_goes_on(start_server):
    server = start_server("[rollover]\nenabled = false")
    agent = Agent(server)
    agent.headers["x-opencode-session-id"] = agent.session
    agent.use("ctx_notes", op="write", text="The linker is flaky.")
    tools, agent.tools = agent.tools, []
    summary = aside(agent, "Here is the conversation so far:\n<conversation>…", move="We linked.", upto=0)
    agent.tools, agent.history = tools, agent.dialect.user("What did we do so far?")
    agent.history.append({"role": "assistant", "content": summary})
    assert "The linker is flaky." in agent.use("ctx_notes", op="read")
    assert agent.model.last.text.count("We linked.") == 1 and agent.state()["windowNo"] == 2


def test_a_compaction_item_of_turnleafs_never_reaches_the_provider(server):
    agent = Agent(server, "responses", stream=False)
    agent.work("Build it.", 3000, 100)
    agent.history.append({"type": "compaction_trigger"})
    agent.history = agent.send().json["output"]
    assert [item["type"] for item in agent.history] == ["compaction"] and len(agent.model.seen) == 3
    agent.ask("Go on.", "Done.")
    assert agent.model.last.text.count(ANCHOR) == 1 and not agent.model.last.texts("other")


def test_codexs_title_thread_is_no_session(server):
    codex = posing(server, "responses", "thread-id")
    aside(codex, "Name this.", headers={"x-codex-turn-metadata": '{"thread_source": "thread_title"}'})
    assert codex.state()["reason"] == "no-live-agent"


@pytest.mark.parametrize("log", [None, "text", {"events": 3}, {"session": [], "events": [1, {"data": None}, "\ud83d"]}])
def test_dshs_fields_stay_here_whatever_their_shape(dsh, log):
    dsh.fields = {"dsh_session_log": log, "dsh_plugin_packages": ["a"]}
    dsh.ask("Hello.", "Hi.")
    assert not {"dsh_session_log", "dsh_plugin_packages"} & set(dsh.model.last.body)
    assert dsh.archived() == ["Hello.", "Hi."]


def test_dshs_fields_are_for_deepseeks_own_host():
    request = parse_request(messages, b'{"dsh_session_log": {}, "model": "m"}')
    assert not_for("api.deepseek.com", request) == []
    assert not_for("api.deepseek.com.example", request) == ["dsh_session_log"]
