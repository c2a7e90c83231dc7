"""Law 7: whatever a provider would take from the agent, it takes through Turnleaf, whichever rules it enforces."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.rig import DIALECTS, Agent, Rules, call, fail, filler, think

WINDOW = 8_000
OUR_CALLS = ["get_context_remaining", "ctx_notes", "new_context"]
ON_ORDER = ["no_user_after_tool", "roles_alternate", "one_system_message", "results_in_order"]
ON_THINKING = {  # the sets that one model can have
    "chat": [[], ["wants_reasoning"], ["refuses_reasoning"]],
    "messages": [[], ["binds_thinking"], ["wants_thinking"], ["thinking_leads"], ["binds_thinking", "thinking_leads"]],
    "responses": [[]],
}

names = st.sampled_from(["claude", "claude-opus-4-5", "deepseek", "house-blend"])  # no guide to the rules
calls = st.lists(st.sampled_from([30, 1_200, 1_200, *OUR_CALLS]), min_size=1, max_size=3)
steps = st.tuples(st.booleans(), calls, st.sampled_from(["", "", "", "rollover", "retry"]))
turns = st.lists(st.tuples(st.lists(steps, min_size=2, max_size=5), st.booleans()), min_size=2, max_size=4)


def rules_on(protocol):
    def rules(on_order, on_thinking, only_tools, wording):
        return Rules(**dict.fromkeys([*on_order, *on_thinking], True), only_tools=only_tools, wording=wording)

    on_order, on_thinking = st.sets(st.sampled_from(ON_ORDER)), st.sampled_from(ON_THINKING[protocol])
    only_tools, wordings = st.sampled_from([(), (), ("bash", "read")]), st.sampled_from(["", "Invalid request."])
    return st.builds(rules, on_order, on_thinking, only_tools, wordings)


def play(agent, turns, *, through_turnleaf):
    """Work as an agent that keeps to its provider's rules. Any step that fails, fails the test."""
    rules = agent.model.rules
    has_our_tools = through_turnleaf and not rules.only_tools
    agent.fields = {"thinking": {"type": "enabled", "budget_tokens": 1024}} if rules.thinking_leads else {}

    def step(*rounds):
        agent.step(*rounds)
        for message in agent.history if rules.refuses_reasoning else ():
            message.pop("reasoning_content", None)

    for number, (replies, ends_with_notes) in enumerate(turns):
        agent.hear(f"Do task {number}.")
        rounds, thought_is_due = [], rules.thinking_leads
        for thinks, wanted, between in replies:
            made = [
                call("bash", result=filler("log", each)) if isinstance(each, int) else call(each, op="list")
                for each in wanted
                if has_our_tools or isinstance(each, int)
            ]
            if made:
                rounds.append([think("Hm."), *made] if thinks or thought_is_due or rules.wants_thinking else made)
                thought_is_due = False
            if any(isinstance(each, int) for each in wanted):
                step(*rounds)
                rounds = []
                if through_turnleaf and between == "rollover":
                    agent.post("rollover")
                elif between == "retry":
                    assert agent.send(fail(503, "Busy.")).status == 503
        if ends_with_notes and has_our_tools:  # and has nothing more to say after them
            step(*rounds, [think("Hm."), "Done.", call("ctx_notes", op="list")], [])
        else:
            step(*rounds, "Done.")
    assert agent.hear("Thanks.").step("Welcome.").text == "Welcome."


@pytest.mark.parametrize("protocol", DIALECTS)
@settings(max_examples=16, phases=[Phase.generate])
@given(data=st.data(), turns=turns, name=names, stream=st.booleans())
def test_what_a_provider_takes_from_the_agent_it_takes_through_turnleaf(server, protocol, data, turns, name, stream):
    rules, logged = data.draw(rules_on(protocol)), len(server.faults())
    direct = SimpleNamespace(provider=server.provider, base_url=server.provider.url)
    play(Agent(direct, protocol, window=1_000_000, rules=rules, stream=stream), turns, through_turnleaf=False)

    agent = Agent(server, protocol, window=WINDOW, family=name, rules=rules, stream=stream)
    play(agent, turns, through_turnleaf=True)
    assert ("ctx_history" in agent.model.last.tools) != bool(rules.only_tools), "no more is given up than has to be"
    only_on_order = replace(rules, wording="", **dict.fromkeys(ON_ORDER, False)) == Rules()
    assert len(agent.model.invalid) <= (0 if only_on_order else 16 if rules.wording or rules.only_tools else 2), (
        "a stated rule is learned once, and a guess is put to the test only now and then"
    )
    assert server.faults()[logged:] == []
