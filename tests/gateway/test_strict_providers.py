"""What Turnleaf adds or leaves out is legal at the first try: `new_agent` fails a test in which anything is refused."""

import json
from itertools import pairwise

import pytest

from tests.rig import ANCHOR, Rules, call, fail, fetch, filler, image, raw, think

REMINDER = "[smart-compact reminder]"
STRICT = Rules(no_user_after_tool=True, roles_alternate=True, one_system_message=True, results_in_order=True)
MARK = {"cache_control": {"type": "ephemeral"}}


def notes():
    return call("ctx_notes", op="list")


def roll_over(agent):
    agent.work("Build.", 5_000, "ok")
    assert agent.post("rollover")["ok"]
    agent.ask("Go on.")
    assert ANCHOR in agent.model.last.text
    return agent.model.last.body


def test_a_reminder_goes_inside_the_last_result_and_results_follow_their_calls(new_agent, protocol):
    agent = new_agent(protocol, rules=STRICT, window=16_000)
    agent.ask("Build.", [call("bash", result=filler("log", 5_000)), notes(), call("read", result="LAST")])
    first, ours, last = agent.model.last.texts("result")
    assert first == filler("log", 5_000) and REMINDER not in ours and last.startswith(f"LAST\n\n{REMINDER}")
    assert agent.model.last.texts("user") == ["Build."] and "LAST" in agent.archived()
    agent.work("Go on.", *[1_500] * 20)
    assert agent.model.cache_breaks == agent.state()["windowNo"] - 1 > 1


def test_a_result_keeps_its_image_beside_a_reminder(new_agent, protocol):
    agent, picture = new_agent(protocol, window=16_000), image()
    agent.ask("Look.", [call("bash", result=filler("log", 5_000)), call("read", result=picture)])
    assert REMINDER in agent.model.last.result and picture.text.encode() in agent.model.last.raw


def test_a_reminder_waits_for_a_result_that_takes_text(new_agent):
    agent = new_agent("messages", window=16_000).hear("Build.")
    agent.step([call("bash", result=filler("log", 5_000)), call("read")])
    agent.history[-1]["content"][1]["content"] = [{"type": "tool_reference", "tool_name": "bash"}]
    agent.step(call("bash"))
    agent.step()
    assert [REMINDER in seen.text for seen in agent.model.seen] == [False, False, True]


def test_the_user_can_speak_after_a_step_that_failed_in_a_hidden_round(new_agent):
    agent = new_agent(rules=Rules(no_user_after_tool=True))
    assert agent.hear("Build.").send(notes(), fail(401, "The key has expired.")).status == 401
    assert agent.ask("Try again.", "Built.").text == "Built." and agent.model.cache_breaks == 0


def test_a_last_round_without_words_is_not_sent_back_blank(new_agent, protocol):
    agent = new_agent(protocol, rules=STRICT)
    assert agent.ask("Build.", ["Built.", notes()], []).text == "Built."
    agent.ask("Thanks.")
    assert [part.kind for part in agent.model.last.parts[-3:]] == ["result", "say", "user"]


def test_a_response_does_not_echo_the_briefing(new_agent):
    def echoing(seen):
        reply = {"status": "completed", "output": [], "instructions": seen.body["instructions"]}
        return raw(json.dumps(reply | {"tools": seen.body["tools"]}), content_type="application/json")

    agent = new_agent("responses", stream=False)
    assert agent.hear("Hello.").send(echoing).json["instructions"] == agent.system
    assert "ctx_notes" in agent.model.last.body["instructions"]


@pytest.mark.parametrize(
    ("protocol", "choice"), [("chat", "required"), ("messages", {"type": "any"}), ("responses", "required")]
)
def test_a_forced_call_ends_in_one_of_the_agents_tools(new_agent, protocol, choice):
    agent = new_agent(protocol, otherwise=lambda seen: notes() if "ctx_notes" in seen.tools else call("bash"))
    agent.fields = {"tool_choice": choice}
    assert [made.name for made in agent.hear("Extract.").step().calls] == ["bash"]
    assert [seen.body["tool_choice"] for seen in agent.model.seen] == [choice] * 3
    assert len(agent.model.last.texts("result")) == 2


def test_tools_and_settings_given_as_items_outlast_a_rollover_in_their_order(new_agent):
    def update(**fields):
        return {"type": "configuration_update"} | fields

    added = [{"type": "additional_tools", "tools": [{"type": "function", "name": name}]} for name in ("clock", "map")]
    removal, effort = (
        update(tools={"remove": [{"type": "function", "name": "read"}]}),
        update(reasoning={"effort": "high"}),
    )
    agent = new_agent("responses")
    for change in (update(reasoning={"effort": "low"}), *added, removal, effort):
        agent.ask("Next.")
        agent.history.append(change)
    items = roll_over(agent)["input"]
    assert [item for item in items if item["type"] != "message"] == [*added, removal, effort]
    assert not any(one["type"] == other["type"] == "configuration_update" for one, other in pairwise(items))


def test_tools_and_settings_given_in_system_messages_outlast_a_rollover_in_their_order(new_agent):
    changes = [{"type": kind, "tool": {"name": "clock"}} for kind in ("tool_addition", "tool_removal", "tool_addition")]
    agent = new_agent("messages")
    for fields in (*({"content": [change]} for change in changes), {"output_config": {"effort": "low"}}):
        agent.hear("Next.").history.append({"role": "system"} | fields)
        agent.step()
    assert agent.model.last.body["messages"][-1] == agent.history[-2] and "ctx_notes" in agent.model.last.tools
    systems = [message for message in roll_over(agent)["messages"] if message["role"] == "system"]
    assert systems == [{"role": "system", "output_config": {"effort": "low"}, "content": changes}]


def test_a_cut_does_not_part_a_call_to_the_providers_own_tool_from_its_result(new_agent):
    agent = new_agent("messages").preload("Build.", 5_000).hear("Search.")
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {}}
    for blocks in ([use], [], [{"type": "code_execution_tool_result", "tool_use_id": use["id"], "content": {}}]):
        agent.recall(call("bash")).history[-2]["content"][:0] = blocks
    agent.step(call("bash"))
    del agent.history[-2:]
    agent.send(fail(401, "No key."))
    assert agent.post("rollover")["ok"]
    agent.step()
    assert ANCHOR in agent.model.last.text and agent.model.last.raw.count(b"srvtoolu_1") == 2


@pytest.mark.parametrize(("system_marks", "calls"), [(3, 1), (0, 12)])
def test_each_hidden_round_can_reach_the_cache_of_the_one_before(new_agent, system_marks, calls):
    def marked(seen):
        blocks = [block for message in seen.body["messages"] for block in message["content"]]
        return [n for n, block in enumerate(blocks) if "cache_control" in block]

    agent = new_agent("messages").hear("Build.")
    agent.fields = {
        "system": [{"type": "text", "text": "Be brief."} | (MARK if n < system_marks else {}) for n in range(3)]
    }
    agent.history[0]["content"][0] |= MARK
    agent.step(*(["Looking.", *(notes() for _ in range(calls))] for _ in range(7)), "Found.")
    for earlier, later in pairwise(map(marked, agent.model.seen)):
        assert later[-1] > earlier[-1] and any(0 <= mark - earlier[-1] < 20 for mark in later)


@pytest.mark.parametrize("first_round", [[think("Notes.")], [think("Notes."), "Looking."], []])
def test_a_history_of_references_sends_no_reasoning_without_its_item(new_agent, first_round):
    agent = new_agent("responses").hear("Hello.")
    output = agent.step(*([[*first_round, notes()]] if first_round else []), [think("Now."), "Hi."]).body["output"]
    references = agent.history[1:] = [{"type": "item_reference", "id": item["id"]} for item in output]
    agent.ask("Again.")
    sent = [item for item in agent.model.last.body["input"] if item["type"] == "item_reference"]
    assert sent == references[len(first_round) == 1 :]


def test_a_request_to_compact_gets_the_live_window_with_its_hidden_rounds(new_agent):
    agent = new_agent("responses")
    roll_over(agent)
    agent.ask("Note it.", [think("Notes."), notes()], "Noted.")
    provider = agent.server.provider
    provider.routes["/v1/responses/compact"] = raw('{"object": "response.compaction"}', content_type="application/json")
    response = fetch("POST", f"{agent.url}/compact", agent.body, agent.headers)
    assert response.json == {"object": "response.compaction"}
    assert provider.others[-1].body["input"][:-1] == agent.model.last.body["input"]


def limited(status, **headers):
    error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
    return raw(json.dumps(error), status=status, content_type="application/json", headers=headers)


def test_a_short_rate_limit_in_a_later_round_is_waited_out(agent):
    answer = agent.ask("Build.", ["Looking.", notes()], limited(429, **{"retry-after-ms": "10"}), "Built.")
    assert answer.text.split() == ["Looking.", "Built."] or answer.text == "Looking.Built."
    assert agent.model.seen[-1].raw == agent.model.seen[-2].raw


def test_a_long_rate_limit_in_a_later_round_comes_as_an_error_that_agents_retry(new_agent):
    agent = new_agent("messages").hear("Build.")
    last = agent.send(["Looking.", notes()], limited(429, **{"retry-after": "600"})).text.split("data:")[-1]
    assert json.loads(last)["error"] == {"type": "overloaded_error", "message": "Slow down."}


def test_a_long_reply_counts_even_if_the_provider_reports_next_to_no_output(new_agent):
    def under_reported(seen):
        choice = {"message": {"role": "assistant", "content": filler("essay", 8_000)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": seen.tokens, "completion_tokens": 1}
        return raw(json.dumps({"choices": [choice], "usage": usage}), content_type="application/json")

    agent = new_agent(stream=False)
    agent.ask("Write.", under_reported)
    assert agent.state()["usedTokens"] > 7_000
