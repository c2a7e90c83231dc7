"""A budget moves the bands and never cuts, and each way of setting one does the same."""

import pytest

from tests.rig import call, filler


def sizes(agent):
    state = agent.state()
    return state["fullTokens"], state["windowTokens"]


def test_windows_stay_under_a_budget_and_the_model_is_reminded_by_it(new_agent, protocol):
    agent = new_agent(protocol, window=1_000_000)
    agent.headers["x-turnleaf-budget"] = "20k"
    agent.work("Build.", *[2_000] * 20)
    assert 15_000 < max(seen.tokens for seen in agent.model.seen) <= 20_000
    assert agent.state()["windowNo"] >= 3 and sizes(agent) == (20_000, 1_000_000)
    assert any("of 20000 tokens" in seen.text for seen in agent.model.seen)
    assert '"window":20000' in agent.use("get_context_remaining")


def test_a_budget_never_cuts_a_request_or_a_result(new_agent):
    agent, paste, log = new_agent(window=200_000), filler("paste", 30_000), filler("log", 30_000)
    agent.headers["x-turnleaf-budget"] = "8000"
    agent.ask(paste, call("bash", result=log), "Read.")
    assert paste in agent.model.last.text and agent.model.last.result == log


def test_a_budget_below_the_system_prompt_does_not_open_a_window_at_each_step(new_agent):
    agent = new_agent(window=200_000)
    agent.system, agent.headers["x-turnleaf-budget"] = filler("rules", 20_000), "10k"
    agent.work("Build.", *[1_500] * 20)
    assert 2 <= agent.state()["windowNo"] <= 4


def test_a_typed_budget_outlasts_the_header_until_that_changes(new_agent):
    agent = new_agent()
    agent.headers["x-turnleaf-budget"] = "30000"
    agent.ask("Hello.")
    assert agent.ask("/turnleaf budget 12.5K").text.startswith("✅ Budget: 12,500 tokens")
    agent.ask("Go on.")
    assert sizes(agent) == (12_500, 64_000) and "of 12,500 tokens" in agent.ask("/turnleaf").text
    agent.headers["x-turnleaf-budget"] = "40k"
    agent.ask("Go on again.")
    assert sizes(agent) == (40_000, 64_000)


def test_a_session_can_leave_the_configured_budget_and_return_to_it(new_agent, start_server):
    agent = new_agent(on=start_server('[rollover]\nbudget_tokens = "32k"'))
    agent.ask("Hello.")
    seen = [sizes(agent)[0]]
    for size in ("off", "1m", "default"):
        agent.ask(f"/turnleaf budget {size}")
        seen.append(sizes(agent)[0])
    assert seen == [32_000, 64_000, 64_000, 32_000]


@pytest.mark.parametrize("size", ["120", "-5k", "lots", "1e9", "999999m"])
def test_a_bad_budget_is_refused_with_an_example_and_changes_nothing(new_agent, size):
    agent = new_agent()
    agent.ask("Hello.")
    receipt = agent.ask(f"/turnleaf budget {size}").text
    agent.headers["x-turnleaf-budget"] = size
    response = agent.hear("Go on.").send()
    assert receipt.startswith("❌") and "120k" in receipt
    assert response.status == 400 and "120k" in response.text and sizes(agent) == (64_000, 64_000)


def test_a_fork_keeps_the_budget(new_agent):
    agent = new_agent()
    agent.work("Build.", 500)
    agent.ask("/turnleaf budget 20k")
    agent.session = agent.headers["x-session-id"] = f"{agent.session}-fork"
    agent.ask("Go on.")
    assert sizes(agent) == (20_000, 64_000)


@pytest.mark.parametrize(
    ("header", "window", "size"),
    [
        ("thread-id", 1_000_000, 243_000),
        ("thread-id", 200_000, 200_000),
        ("x-claude-code-session-id", 1_000_000, 367_000),
        ("x-claude-code-session-id", 200_000, 167_000),
    ],
)
def test_the_bands_end_where_the_agent_would_compact_by_itself(new_agent, header, window, size):
    agent = new_agent("responses" if header == "thread-id" else "messages", window=window)
    agent.headers = {header: agent.session}
    agent.ask("Hello.")
    assert sizes(agent) == (size, window)
