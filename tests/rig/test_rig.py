"""The rig without Turnleaf: a test that passes through it means something only if it can refuse."""

from types import SimpleNamespace

import pytest

from tests.rig import Agent, Rules, call, fail, image, think

pytestmark = pytest.mark.quick


@pytest.fixture
def direct(provider):
    return SimpleNamespace(provider=provider, base_url=provider.url)


@pytest.mark.parametrize("stream", [True, False])
def test_a_turn_is_recorded_as_it_was_scripted(direct, protocol, stream):
    agent = Agent(direct, protocol, family="claude", stream=stream)
    agent.hear("Look.", image())
    answer = agent.ask("Build.", [think("Hm."), "On it.", call("bash", command="make", result="built")], "Built.")
    kinds = ["system", "user", "image", "user", "think", "say", "call", "result"]
    assert [part.kind for part in agent.model.last.parts] == kinds
    assert (answer.text, answer.input_tokens, agent.model.last.result) == ("Built.", agent.model.last.tokens, "built")


def test_a_call_without_its_result_is_refused(direct, protocol):
    agent = Agent(direct, protocol).hear("Build.").recall(call("bash"))
    agent.history.pop()
    assert "have no result" in agent.hear("Well?").send().text


def test_an_overflow_is_refused_with_its_numbers(direct, protocol):
    response = Agent(direct, protocol, window=4_000).preload("Build.", 5_000).hear("Well?").send()
    assert response.status == 400 and "4000" in response.text


@pytest.mark.parametrize(
    ("family", "rules", "refused"),
    [("model", Rules(binds_thinking=True), True), ("claude", Rules(), False), ("claude", None, True)],
)
def test_thinking_after_an_edit_is_refused_by_rule_and_not_by_name(direct, family, rules, refused):
    agent = Agent(direct, "messages", family=family, rules=rules)
    agent.ask("Build.", [think("Hm."), "Built."])
    agent.system += " Be brief."
    response = agent.hear("Again.").send()
    assert (response.status, "bound to a different conversation" in response.text) == (400 if refused else 200, refused)


@pytest.mark.parametrize(
    ("family", "rules", "refused"),
    [("model", Rules(wants_reasoning=True), True), ("deepseek", Rules(), False), ("deepseek", None, True)],
)
def test_a_call_without_reasoning_is_refused_by_rule_and_not_by_name(direct, family, rules, refused):
    agent = Agent(direct, "chat", family=family, rules=rules).hear("Build.").recall(call("bash"))
    agent.history[1].pop("reasoning_content", None)
    response = agent.send()
    assert (response.status, "must be passed back" in response.text) == (400 if refused else 200, refused)


def test_an_error_can_end_a_stream(direct, protocol):
    response = Agent(direct, protocol).hear("Hello.").send(["Hi", fail(200, "Overloaded")])
    assert response.status == 200 and "Overloaded" in response.text.split("data:")[-1]
