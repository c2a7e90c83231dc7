"""A wrong guess is cheap: it does not outlast its evidence, reach another account, or get paid for twice."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.gateway.strict import OPAQUE, enforce, holds_back, images_in, photo, size_of, traits_of, with_images
from tests.rig import DIALECTS, Agent, call, fail, filler

pytestmark = pytest.mark.quick

PIN = "Never run migrate on prod."
PASSING = [
    (400, OPAQUE),
    (400, "Bad request."),
    (400, "These tools could not be served."),
    (400, "You're out of extra usage."),
    (400, "Output blocked by content filtering policy"),
    (429, "Slow down."),
]


def has_our_tools(seen):
    return "ctx_notes" in seen.tools


def colleague(agent, key="dummy-key"):
    """Another session of the same model."""
    other = Agent(agent.server, agent.protocol)
    other.model, other.headers["authorization"] = agent.model, f"Bearer {key}"
    return other


@settings(max_examples=12, phases=[Phase.generate])
@given(
    protocol=st.sampled_from(list(DIALECTS)),
    bursts=st.lists(st.tuples(st.sampled_from(PASSING), st.integers(1, 12), st.integers(0, 5)), min_size=1, max_size=3),
)
def test_after_any_passing_errors_the_next_step_has_its_pins_tools_images_and_budget(server, protocol, bursts):
    agent = Agent(server, protocol, window=1_000_000)
    for command in ("/turnleaf budget 16k", f"/turnleaf pin {PIN}"):
        agent.ask(command)
    for number, (error, count, steps) in enumerate(bursts):
        agent.work(f"Build {number}.", *[3_000] * steps)
        agent.hear("Look.", shot := photo())
        agent.model.will(*[fail(*error)] * count)
        while agent.model.script:
            agent.send()
        agent.step()
        seen = agent.model.last
        assert has_our_tools(seen) and PIN in seen.text and seen.tokens < 16_000 and shot.text in images_in(seen)
        assert seen.texts("system") != [agent.system] and not holds_back(agent)
    assert max(seen.tokens for seen in agent.model.seen) < 20_000
    colleague(agent).ask("Hello.")
    assert has_our_tools(agent.model.last) and agent.model.last.texts("system") != [agent.system]


def test_a_guess_that_held_is_tried_again_before_long(new_agent):
    agent, strict = new_agent(), [True]
    enforce(agent, lambda seen: strict and has_our_tools(seen))
    agent.work("Build.", 10)
    strict.clear()
    assert "model sees it" in agent.ask(f"/turnleaf pin {PIN}").text
    agent.ask("Go on.")
    assert PIN in agent.model.last.text and holds_back(agent)
    agent.work("Go on.", *[10] * 15)
    assert has_our_tools(agent.model.last) and PIN in agent.model.last.text and not holds_back(agent)


def test_a_guess_becomes_the_models_when_a_second_session_agrees(new_agent):
    first = new_agent()
    refused = enforce(first, has_our_tools)
    first.work("Build.", 10)
    assert traits_of(first) == {}
    colleague(first).work("Test.", 10)
    count = len(refused)
    colleague(first).work("Ship.", 10)
    assert traits_of(first) == {"refusesAddedTools": True} and len(refused) == count


@pytest.mark.parametrize(
    ("status", "wording"),
    [
        (400, "prompt is too long: {} tokens > 8000 maximum"),
        (429, "Request too large on tokens per min (TPM): Limit 8000, Requested {}."),
    ],
)
def test_what_is_stated_for_one_key_is_not_applied_to_another(new_agent, status, wording):
    small = new_agent().preload("Build.", *[1_000] * 12)
    small.headers["authorization"] = "Bearer small-key"

    def is_too_large(seen):
        return seen.headers["authorization"] == "Bearer small-key" and seen.tokens > 8_000

    refused = enforce(small, is_too_large, lambda seen: wording.format(seen.tokens), status)
    small.ask("Go on.")
    colleague(small, "large-key").preload("Test.", *[1_000] * 12).ask("Go on.")
    assert small.model.last.tokens > 12_000
    colleague(small, "small-key").preload("Ship.", *[1_000] * 12).ask("Go on.")
    assert small.model.last.tokens < 8_000 and len(refused) == 1
    assert "small-key" not in json.dumps(small.server.api("GET", "/limits"))


def test_a_limit_for_requests_with_many_images_holds_only_for_those(new_agent):
    agent = new_agent()
    with_images(agent, [photo(2400, 8) for _ in range(3)])
    wording = "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"
    refused = enforce(agent, lambda seen: sum(size_of(data)[0] > 2000 for data in images_in(seen)) > 2, wording)
    agent.ask("Look.")
    colleague(agent).hear("Look.", wide := photo(2400, 8)).step()
    assert images_in(agent.model.last) == [wide.text]
    colleague(agent).hear("Look.", *[photo(2400, 8) for _ in range(3)]).step()
    assert len(refused) == 1


def test_a_blocked_output_is_bought_once_more_at_most_and_in_its_window(new_agent):
    agent = new_agent("messages", window=1_000_000)
    agent.ask("/turnleaf budget 16k")
    agent.work("Build.", *[3_000] * 10)
    before, agent.model.otherwise = len(agent.model.seen), fail(200, "Output blocked by content filtering policy")
    agent.hear("Go on.")
    assert all("Output blocked" in agent.send().text for _ in range(2))
    assert [seen.tokens < 16_000 for seen in agent.model.seen[before:]] == [True] * 3


def test_the_agents_retry_does_not_search_again_but_its_next_message_does(new_agent):
    agent = new_agent().hear("Build.").recall(call("bash", result=filler("log", 100)))
    refused, counts = enforce(agent, lambda _: True), []
    for said in ([], [], ["Hello?"]):
        before = len(refused)
        assert (agent.hear(*said) if said else agent).send().status == 400
        counts.append(len(refused) - before)
    assert min(counts[0], counts[2]) > counts[1] == 1
