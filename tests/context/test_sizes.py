"""Where a window's size comes from, and the limits that errors state."""

import pytest

from engine.context.budget import Cap, Source
from engine.context.errors import ErrorKind, read_error
from engine.context.options import Options
from engine.context.sizes import budget_for, window_size
from engine.context.traits import Traits


@pytest.mark.parametrize(
    ("model", "size", "source"),
    [
        ("claude-sonnet-4-5", 200_000, Source.CATALOGUE),
        ("gpt-5", 272_000, Source.CATALOGUE),
        ("openai/gpt-5.4", 922_000, Source.CATALOGUE),
        ("claude-sonnet-9", 1_000_000, Source.FAMILY),
        ("claude-ballad-7-1", 1_000_000, Source.FAMILY),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 200_000, Source.FAMILY),
        ("gpt-9-mini", 272_000, Source.FAMILY),
        ("claude-team", 196_608, Source.ASSUMED),
        ("", 196_608, Source.ASSUMED),
    ],
)
def test_a_window_is_the_input_limit_of_the_model_or_of_its_family(model, size, source):
    assert window_size(model, 0, Options()) == (size, source)


def test_a_bound_is_the_window_and_a_ceiling_a_budget():
    budget = budget_for("gpt-4o", Traits(bound_tokens=50_000, ceiling_tokens=30_000), Options(), 1.0)
    assert (budget.window, budget.source) == (50_000, Source.BOUNDED)
    assert (budget.size, budget.cap_source) == (30_000, Cap.ACCOUNT)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("Request too large for m on tokens per min (TPM): Limit 30000, Requested 30601.", 30_000),
        ("Request too large on input tokens per minute (ITPM): Limit 7000, Requested 9100", 7_000),
        ("Your request of 45,000 tokens exceeds your limit of 30,000 tokens per minute.", 30_000),
        ("Rate limit reached on tokens per min (TPM): Limit 10000, Used 8554, Requested 3082.", None),
        ("Request too large on output tokens per minute (OTPM): Limit 4000, Requested 8192", None),
        ("This request would exceed your organization's rate limit of 80,000 input tokens per minute.", None),
    ],
)
def test_only_a_request_above_the_whole_allowance_is_a_ceiling(text, limit):
    error = read_error(text, 429)
    assert (error.kind, error.ceiling and error.ceiling.limit) == (ErrorKind.OTHER, limit)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("String value length (20054016) exceeds the maximum allowed (20000000)", ErrorKind.TOO_LARGE),
        ("Request body must be less than 4.5MB", ErrorKind.TOO_LARGE),
        ("The request is 34.2 MB; the maximum is 32 MB.", ErrorKind.TOO_LARGE),
        ("Too many total text bytes: 9437184 > 9000000", ErrorKind.TOO_LARGE),
        ("请求大小超过10MB限制", ErrorKind.TOO_LARGE),
        ("File size must be less than 20MB", ErrorKind.OTHER),
        ("prompt is 9000 tokens and max_tokens is 32000, which exceeds the context length of 32768", "output_reserve"),
        ("prompt has 9000 tokens and max_tokens is 32000; the context holds 32768", "output_reserve"),
    ],
)
def test_limits_in_bytes_and_on_the_reply_are_told_apart(text, kind):
    assert read_error(text, 400).kind == kind
