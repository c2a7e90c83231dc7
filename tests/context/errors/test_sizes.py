"""Wordings follow what providers send; the sizes are made up, and the labels are model-labelled."""

import json
import re
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context.errors import ErrorKind, read_error


class Sizes(NamedTuple):
    kind: ErrorKind
    request_tokens: int | None = None
    window_tokens: int | None = None
    counts_output: bool = False
    ceiling: object = None


def sizes_in(*error):
    read = read_error(*error)
    return Sizes(*(getattr(read, name) for name in Sizes._fields))


TOO_LONG = "prompt is too long: 9000 tokens > 8192 maximum"

BOTH_SIZES = [
    TOO_LONG,
    "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
    "Input length (9000) exceeds model's maximum context length (8192).",
    "Prompt has 9,000 tokens, but the configured context size is 8,192 tokens",
    "length of prompt_tokens (9000) must be less than max_seq_len (8192).",
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length "
    "of only 8192 tokens, which is not enough.",
    "too many tokens: total number of tokens in the prompt cannot exceed 8192 - received 9000.",
    "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192",
    "Unable to submit request because the input token count is 9000 but model only supports up to 8192.",
    "Too many input tokens. Max input tokens: 8192, request input token count: 9000",
    "Input token length must be in range (0, 8192], but got 9000",
    "Provided 9,000 tokens, but the maximum allowed is 8,192.",
    "The maximum context length is 8192 tokens. Your messages resulted in 9000 tokens (8500 in the messages, 500 in "
    "the functions).",
    '{"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192}}',
    "输入令牌数(9000)超过了允许的最大令牌数(8192)。",
    "请求的上下文长度为9000，超过了模型最大上下文长度8192",
    "max_total_tokens (9000) must be less than or equal to max_seq_len (8192)",
    "Input text is too long, input_ids_len (9000) + min_tokens(1) >= max_model_len(8192)",
    "Your prompt is 9000 tokens but this model can only process 8192 tokens",
    "Context limit reached: 9000/8192 tokens",
    "Conversation needs 9,000 tokens but only 8,192 are available",
    "input length (9000 tokens) exceeds KV cache capacity (8192 tokens)",
    "Input is 9000 tokens; this deployment accepts 8192.",
    "Die Eingabe ist zu lang: 9000 Tokens, erlaubt sind 8192 Tokens",
    "입력 토큰 수(9000)가 최대 컨텍스트 길이(8192)를 초과했습니다",
    '{"error": {"message": "Bad request", "tokenCount": 9000, "tokenLimit": 8192}}',
    "模型最大支持 8192 tokens，当前输入 9000 tokens",
]
NO_SIZES = [
    "model_context_window_exceeded",
    "Context size has been exceeded.",
    "tokens in request more than max tokens allowed",
    '{"error_code": 336103, "error_msg": "Prompt tokens too long"}',
    "输入内容过长，请缩短后重试",
    "輸入內容過長",
    "prompt filled the context window",
    "The context size is too small for this request",
    '{"error": {"message": "Please try again later or contact billing", "code": "context_length_exceeded"}}',
    '{"message": "Input is too long.", "reason": "CONTENT_LENGTH_EXCEEDS_THRESHOLD"}',
    "max_tokens must be at least 1, got -808.",
    "invalid params, context window exceeds limit (2013)",
    "prompt too long; exceeded max context length by 1200 tokens",
    "The input is too long: 90000 characters, the limit is 80000 characters",
    "Model context window is 128k tokens, you requested 256k tokens",
]
RESERVES = [
    "input length and `max_tokens` exceed context limit: 5000 + 4000 > 8192",
    "Prompt length (5000) + max_tokens (4000) must be at most 8192",
    "The maximum context length is 8192 tokens. However, you requested 4000 output tokens and your prompt contains "
    "5000 input tokens, for a total of 9000 tokens.",
    "max_tokens: 4000 > context_window: 8192 - input_tokens: 5000 = available_tokens: 3192",
    "This model's context length is 8192, but the request needs 9000 tokens (5000 prompt + 4000 completion).",
]
TOO_MANY_BYTES = [
    "Request payload size exceeds the limit: 20971520 bytes.",
    "FUNCTION_PAYLOAD_TOO_LARGE",
    "<h1>413 Payload Too Large</h1>",
    "grpc: received message larger than max (5242880 vs. 4194304)",
    "请求体过大",
    "Failed to buffer the request body: length limit exceeded",
]
LOOK_ALIKES = [
    "",
    "Too many tokens per day, please wait before trying again.",
    "Number of request tokens has exceeded your per-minute rate limit",
    "You have exceeded your token limit for this month",
    "Prompt tokens limit exceeded: 9000 > 8192. To increase, create a key with a higher limit",
    "Server is at capacity: too many tokens in flight",
    "您的请求过于频繁，token 用量超过限制",
    "max_tokens (9000) cannot exceed 8192. Please reduce the length of max output tokens generated.",
    "Invalid input: max_tokens exceeds the context length of 8192",
    "Requested max tokens 9000 exceeds the model limit 8192",
    "单次输出token数超过上限",
    "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
    "The total number of input images (12) exceeds the limit of 10",
    "Tool description length exceeds the maximum of 1024 tokens",
    "Invalid 'messages[3].name': string too long. Expected a string with maximum length 64",
    "context deadline exceeded while reading input tokens",
    "Input is too short, must be more than 10 tokens",
    "The model's max seq len (8192) is larger than the maximum number of tokens that fit in KV cache (4000).",
    "Enqueued token limit reached. Limit: 90,000 enqueued tokens.",
    "The thinking budget 9000 exceeds the maximum of 8192 tokens",
    "logit_bias contains too many tokens: 400 > 300",
    "context size 131072 is too large for available VRAM",
    "Caching needs a minimum of 4096 tokens, and this one has 5000 in two parts",
    "Token id 151700 is outside the vocabulary of 128000 tokens",
    "bufio.Scanner: token too long",
]
WRAPPERS = {
    "prose": str,
    "json": lambda message: json.dumps({"error": {"message": message, "code": 400}}),
    "list": lambda message: json.dumps([{"error": {"errors": [{"message": message}] * 2}}], indent=2),
    "nested": lambda message: json.dumps({"error": {"metadata": {"raw": json.dumps({"detail": message})}}}),
    "sse": lambda message: f"event: error\r\ndata: {json.dumps({'error': message})}\r\n\r\n",
    "repr": lambda message: f"Error code: 400 - { ({'error': {'message': message}})!r}",
    "cut short": lambda message: json.dumps({"message": message, "request_id": "abcdef"})[:-5],
}
CASES = [
    *((text, Sizes(ErrorKind.OVERFLOW, 9000, 8192)) for text in BOTH_SIZES),
    *((text, Sizes(ErrorKind.OVERFLOW)) for text in NO_SIZES),
    *((text, Sizes(ErrorKind.OUTPUT_RESERVE, 5000, 8192, counts_output=True)) for text in RESERVES),
    *((text, Sizes(ErrorKind.TOO_LARGE)) for text in TOO_MANY_BYTES),
    *((text, Sizes(ErrorKind.OTHER)) for text in LOOK_ALIKES),
]


@pytest.mark.parametrize(("text", "sizes"), CASES)
def test_sizes_are_the_same_however_the_error_is_wrapped(text, sizes):
    assert {name: sizes_in(wrap(text), 400) for name, wrap in WRAPPERS.items()} == dict.fromkeys(WRAPPERS, sizes)


@pytest.mark.parametrize(
    ("text", "request_tokens"),
    [
        ("you requested 4000 output tokens and your prompt contains at least 4193 input tokens", None),
        ("you requested 4000 output tokens and your prompt contains 90000 characters", None),
        ("you requested 13000 tokens (9000 in the messages, 4000 in the completion)", 9000),
    ],
)
def test_overflow_can_show_that_output_is_counted(text, request_tokens):
    sizes = sizes_in(f"This model's maximum context length is 8192 tokens. However, {text}.")
    assert sizes == Sizes(ErrorKind.OVERFLOW, request_tokens, 8192, counts_output=True)


def test_a_reserve_that_fills_the_window_exactly_costs_no_history():
    text = "The maximum context length is 8192 tokens. You requested 58 in the messages, 8134 in the completion."
    assert sizes_in(text) == Sizes(ErrorKind.OUTPUT_RESERVE, 58, 8192, counts_output=True)


def test_total_with_an_unstated_reserve_is_not_the_input():
    text = (
        "5021: The estimated number of input and maximum output tokens (9000) exceeded the context window limit (8192)."
    )
    assert sizes_in(text, 413) == Sizes(ErrorKind.OVERFLOW, None, 8192, counts_output=True)


@pytest.mark.parametrize(
    ("text", "status", "kind"),
    [
        ("", 413, ErrorKind.TOO_LARGE),
        ("Request too large on tokens per minute", 413, ErrorKind.OTHER),
        ("Token limit exceeded", 400, ErrorKind.OVERFLOW),
        ("Token limit exceeded", 429, ErrorKind.OTHER),
        (
            '{"message": "9000 input tokens exceed the context length of 8192", "type": "rate_limit"}',
            429,
            ErrorKind.OVERFLOW,
        ),
    ],
)
def test_status_settles_only_what_the_words_leave_open(text, status, kind):
    assert sizes_in(text, status).kind is kind


@pytest.mark.parametrize(
    "body",
    [
        {
            "response": {
                "instructions": TOO_LONG,
                "tools": [{"description": TOO_LONG}],
                "error": {"code": "server_error"},
            }
        },
        {"response": {"metadata": {"title": TOO_LONG}, "error": {"code": "server_error"}}},
        {"detail": [{"msg": "Field required", "input": {"message": TOO_LONG}}]},
        {"message": f"1 validation error [type=missing, input_value='{TOO_LONG}', input_type=str]"},
        {"message": f"Invalid value: '{TOO_LONG}'. Supported values are: 'user' and 'system'."},
    ],
)
def test_echoed_request_is_not_read(body):
    assert sizes_in(json.dumps(body)) == Sizes(ErrorKind.OTHER)


def test_echoed_request_hides_no_overflow():
    body = {"instructions": 'Mind the "rate limit" {here}. ' * 50_000, "error": {"message": TOO_LONG}}
    assert sizes_in(json.dumps(body)) == Sizes(ErrorKind.OVERFLOW, 9000, 8192)


def test_extra_pattern_sees_decoded_text_and_sizes_are_still_read():
    body = json.dumps({"message": "装不下 (limit 8192)"})
    assert sizes_in(body).kind is ErrorKind.OTHER
    assert sizes_in(body, 400, [re.compile("装不下")]) == Sizes(ErrorKind.OVERFLOW, None, 8192)


@pytest.mark.parametrize("unit", [" ", "9", "a", '{"error":', '{"a":[', "\\", "<", '{"code":"x"}', "input tokens "])
def test_huge_or_endlessly_nested_body_is_other(unit):
    assert sizes_in(unit * 200_000) == Sizes(ErrorKind.OTHER)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"{}[]\"':,\\\0\ud800", "\\u", "\\ud800", '{"message":', "&#", "9" * 5000, "input"])))
def test_broken_text_is_other(pieces):
    assert sizes_in("".join(pieces)) == Sizes(ErrorKind.OTHER)


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("library/tiny:135m does not support tools", True),
        ('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', True),
        ("tools param requires --jinja flag", True),
        ("Unsupported param: tools", True),
        ("No endpoints found that support tool use.", True),
        ("Tool calling is not supported for model: tiny", True),
        ("`tools` is not supported in this model.", True),
        ("Function calling is not enabled for models/tiny", True),
        ("This model doesn't support tool use.", True),
        ("tiny does not support parameters: ['tool_choice', 'tools']", True),
        ("该模型不支持工具调用", True),
        ("This model does not support tool_choice", False),
        ("This model does not support parallel tool calls", False),
        ("Parallel tool calls are not supported", False),
        ("Unknown parameter: 'tools[0].strict'.", False),
        ("Function calling is not supported with response_format", False),
        ("This model does not support images in tool results", False),
        (TOO_LONG, False),
    ],
)
def test_refuses_tools_only_when_none_are_taken(text, refused):
    body = json.dumps({"error": {"message": text}, "instructions": "tools are not supported"})
    assert read_error(body).refuses_tools is refused
