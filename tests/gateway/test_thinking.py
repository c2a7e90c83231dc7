"""Each model gets back the thinking that it needs and none that it refuses, whatever it is called."""

import pytest

from engine.context.traits import guess_traits
from tests.gateway.strict import OPAQUE, traits_of
from tests.rig import ANCHOR, Agent, Rules, call, fail, filler, think

BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def build(n, *, thinks=True):
    return [*([think(f"Step {n}.")] if thinks else []), call("bash", result=filler(f"log{n}", 3_000))]


def roll_over_in_mid_turn(agent, *, always_thinks=True):
    agent.hear("Build.")
    for n in range(3):
        agent.step(build(n, thinks=always_thinks or not n))
    assert agent.post("rollover")["ok"]
    agent.step(build(3, thinks=always_thinks))
    agent.step("Built.")
    assert ANCHOR in agent.model.last.text and "ctx_notes" in agent.model.last.tools


@pytest.mark.parametrize(
    ("name", "binds"),
    [
        *[(f"claude-{rest}", False) for rest in ("3-7-sonnet", "opus-4-5", "sonnet-4.6", "opus-5", "opus-5-20260601")],
        *[(f"claude-{rest}", True) for rest in ("opus-5-1", "sonnet-5.5", "opus-6", "opus-10", "default")],
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", False),
    ],
)
def test_a_name_is_the_first_guess(name, binds):
    assert guess_traits(name).binds_thinking == binds


@pytest.mark.parametrize("wording", ["", "Invalid request."])
@pytest.mark.parametrize(
    ("family", "rule", "thoughts"),
    [("team-default", "binds_thinking", ["Step 3."]), ("claude", "wants_thinking", ["Step 2.", "Step 3."])],
)
def test_a_misleading_name_costs_one_refusal_for_all_sessions_if_the_error_names_the_rule(
    server, family, rule, thoughts, wording
):
    first = Agent(server, "messages", family=family, rules=Rules(**{rule: True}, wording=wording))
    second = Agent(server, "messages")
    second.model = first.model
    for agent in (first, second):
        roll_over_in_mid_turn(agent)
        assert agent.model.last.texts("think") == thoughts
    assert len(agent.model.invalid) == 1 or wording


@pytest.mark.parametrize(("family", "refusals"), [("claude-opus-4-5", 0), ("team-default", 0), ("claude", 1)])
def test_with_a_budget_a_new_window_starts_the_open_turn_with_its_thought(server, family, refusals):
    agent = Agent(server, "messages", family=family, rules=Rules(thinking_leads=True))
    agent.fields = BUDGET
    roll_over_in_mid_turn(agent, always_thinks=False)
    model = agent.model
    assert model.last.texts("think") == ["Step 0."] and model.last.body["thinking"] == BUDGET["thinking"]
    assert (len(model.invalid), model.cache_breaks) == (refusals, 1)


def test_thinking_pauses_for_a_turn_whose_thought_must_lead_and_is_bound(server):
    agent = Agent(server, "messages", family="claude", rules=Rules(thinking_leads=True, binds_thinking=True))
    agent.fields = BUDGET
    roll_over_in_mid_turn(agent, always_thinks=False)
    agent.ask("Ship it.")
    assert [seen.body["thinking"]["type"] for seen in agent.model.seen[-3:]] == ["disabled", "disabled", "enabled"]


@pytest.mark.parametrize(("wording", "refusals"), [("", 1), ("400 status code (no body)", 4)])
def test_reasoning_is_not_put_back_for_a_model_that_refuses_it(server, wording, refusals):
    agent = Agent(server, family="deepseek", rules=Rules(refuses_reasoning=True, wording=wording)).hear("Build.")
    for n in range(3):
        agent.step([think("Hm."), call("ctx_notes", op="list")], build(n))
        del agent.history[-2]["reasoning_content"]
    assert len(agent.model.invalid) == refusals and "ctx_notes" in agent.model.last.tools


def test_a_refusal_by_chance_does_not_cost_the_reasoning_that_is_put_back(new_agent):
    agent = new_agent().hear("Build.")
    agent.step(build(0))
    del agent.history[-2]["reasoning_content"]
    agent.step(fail(400, OPAQUE), "Built.")
    assert agent.model.last.texts("think") == ["Step 0."] and traits_of(agent) == {}


def test_reasoning_that_the_agent_passes_back_outlasts_a_hidden_round_and_a_switch_of_model(new_agent):
    agent = new_agent(family="kimi", rules=Rules(wants_reasoning=True)).hear("Build.")
    agent.step([think("Notes first."), call("ctx_notes", op="list")], build(1))
    agent.switch_model(family="kimi", rules=Rules(wants_reasoning=True)).step()
    assert agent.model.last.texts("think") == ["Notes first.", "Step 1."]


def test_another_models_thinking_is_not_put_back_where_the_agent_has_dropped_it(new_agent):
    agent = new_agent("messages").hear("Build.")
    agent.step([think("Notes first."), call("ctx_notes", op="list")], build(1))
    agent.history[1]["content"] = [block for block in agent.history[1]["content"] if block["type"] != "thinking"]
    agent.switch_model().step()
    assert agent.model.last.texts("think") == []
