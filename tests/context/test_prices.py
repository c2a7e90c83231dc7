"""Prices, cache breaks, and the estimates that are made from them."""

from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from config.options import complaints
from engine.context import caching
from engine.context.budget import Budget, Cap, Source, Usage
from engine.context.caching import Break, Call
from engine.context.options import Options
from engine.context.prices import rates_for

TOKENS = st.integers(0, 200_000)
MODELS = st.sampled_from(["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.6", "gpt-4o", "deepseek-chat"])


@settings(max_examples=60)
@given(MODELS, TOKENS, TOKENS, TOKENS, TOKENS, st.integers(1_750_000_000, 1_800_000_000))
def test_a_call_costs_what_the_catalogue_itself_works_out(model, plain, cached, written, output, time):
    long = written // 3 if "claude" in model else 0
    usage = Usage(plain + cached + written, output, cached, written, long)
    theirs = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=output,
        cache_read_tokens=cached,
        cache_write_tokens=written,
        cache_write_1h_tokens=long,
    )
    expected = genai_prices.calc_price(theirs, model, genai_request_timestamp=datetime.fromtimestamp(time, UTC))
    assert rates_for(model, "", Options(), time).cost(usage) == pytest.approx(float(expected.total_price))


@pytest.mark.parametrize(("model", "url"), [("mine", "https://llm.example.com"), ("gpt-oss-20b", "http://[::1]:11434")])
def test_an_unlisted_or_local_model_has_no_price_but_that_of_the_settings(model, url):
    options = Options(prices={f"{model[:3]}*": {"input": 2, "output": 10, "cacheRead": 0}})
    assert rates_for(model, url, Options(), 0) is None
    assert rates_for(model, url, options, 0).cost(Usage(3_000_000, 100_000, 1_000_000, 1_000_000)) == pytest.approx(5)


def test_a_misspelt_price_is_named():
    with pytest.raises(ValidationError) as bad:
        Options(prices={"mine": {"input": 1, "ouput": 2}})
    assert set(complaints(bad.value)) == {
        "prices.mine.output: this key is missing.",
        "prices.mine.ouput: there is no such key.",
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "other", "window": 2}, Break.MODEL),
        ({"window": 2}, Break.WINDOW),
        ({"tools_hash": 1}, Break.TOOLS),
        ({"system_hash": 1}, Break.SYSTEM),
        ({"time": 900}, Break.IDLE),
        ({}, Break.UNKNOWN),
    ],
)
def test_a_break_is_put_down_to_what_changed(change, cause):
    same = {"usage": Usage(50_000), "model": "m", "time": 0}
    assert caching.cause_of_break(Call(**same), Call(**same | change), continues=True) is cause


def test_a_provider_that_shows_no_caching_has_no_breaks():
    assert caching.missed_tokens(Usage(50_000), Usage(51_000)) == 0
    assert caching.missed_tokens(Usage(50_000, cached=49_000), Usage(51_000, cached=49_920)) == 0
    assert caching.missed_tokens(Usage(50_000, written=50_000), Usage(51_000, cached=8_000)) == 42_000


@pytest.mark.parametrize(("pause", "cached"), [(10, 100_000), (900, 5_000)], ids=["at once", "after a pause"])
def test_the_whole_history_would_have_stayed_cached_through_a_rollover_but_not_through_a_pause(pause, cached):
    before, now = Call(Usage(100_000, cached=99_000), "m", 0), Call(Usage(20_000, 7, 5_000, 15_000), "m", pause, 2)
    assert caching.with_whole_history(now, before, 100_000, 102_000) == Usage(102_000, 7, cached, 102_000 - cached)


def test_a_replay_under_a_budget_keeps_to_it_and_pays_for_each_new_window():
    calls = [Usage(size, 10, size - 2_000, 2_000) for size in range(10_000, 300_000, 2_000)]
    budget = Budget(10**6, Source.STATED, Options()).capped(64_000, Cap.BUDGET)
    replayed = list(caching.with_rollovers([Call(usage, "m", 0) for usage in calls], budget))
    assert 55_000 < max(usage.input for usage, _ in replayed) < 64_000
    assert {usage.written > 15_000 for usage, opens in replayed if opens} == {True}
    assert {usage.written for usage, opens in replayed if not opens} == {2_000}
