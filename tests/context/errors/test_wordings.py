"""What is read from providers' errors about single blocks. Most wordings are from public reports."""

import json

import pytest

from engine.context.errors import Fault, Location, ThinkingRule, read_error


def read(message, status=400):
    return read_error(json.dumps({"error": {"type": "invalid_request_error", "message": message}}), status)


WORDINGS = {
    "too_many_images": [
        "Too many images in request: 11 images provided, but the model supports a maximum of 10 images.",
        "At most 5 image(s) may be provided in one request.",
        "too many images and documents: 120 + 0 > 100",
        "Too much media: 0 document pages + 107 images > 100",
        "Model 'moonshotai/kimi-k2.6' supports at most 1 image per prompt.",
        "请求中的图像过多: 提供了 11 个图像，但模型最多支持 10 个图像。",
        "Total number of images exceeds the maximum allowed of 8.",
        "Exceeded maximum number of images (50) allowed in the request.",
    ],
    "heavy_image": [
        "messages.3.content.0.image.source.base64: image exceeds 5 MB maximum: 5316852 bytes > 5242880 bytes",
        "Image too large",
        "You uploaded an unsupported image. Please make sure your image is below 20 MB in size.",
    ],
    "wide_image": [
        "messages.7.content.3.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels",  # noqa: E501
        "Image 0 failed: Image exceeds the maximum allowed total pixels. Current dimensions: 4634x12324",
    ],
    "bad_image": [
        "Could not process image",
        "Image does not match the provided media type image/jpeg",
        "Timeout while downloading https://example.com/a.png. invalid_image_url",
        "The image data you provided does not represent a valid image. Supported formats: png, jpeg.",
    ],
    "no_images": [
        "Failed to deserialize the JSON body into the target type: messages[1]: unknown variant `image_url`, expected `text`",  # noqa: E501
        "No endpoints found that support image input",
        "Invalid content type. image_url is only supported by certain models.",
        "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
        "qwen3-8b is not a multimodal model",
        "该模型不支持图片输入",
    ],
    "image_in_result": ["Image URLs are only allowed for messages with role 'user', but this message has role 'tool'."],
    "long_file": ["messages.38.content.0.pdf.source.base64.data: A maximum of 100 PDF pages may be provided."],
    "bad_file": ["Could not process PDF", "The PDF specified is password protected."],
    "broken_pair": [
        "messages.130: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_01G2Q9.",
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
        "No tool call found for function call output with call_id call_1.",
        "Not the same number of function calls and responses",
    ],
    "bad_call": [
        "messages.1.content.1: `tool_use` ids must be unique",
        "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
    ],
    "bad_arguments": [
        "messages.70.tool_calls.0.function.arguments: arguments must be a valid JSON object string",
        "Unterminated string starting at: line 1 column 12 (char 11)",
    ],
    "empty_text": [
        "messages: text content blocks must contain non-whitespace text",
        "Invalid request: the message at position 30 with role 'assistant' must not be empty",
    ],
    "half_character": ["The request body is not valid JSON: no low surrogate in string: line 1 column 9 (char 8)"],
    "long_field": ["Invalid 'input[5].output': string too long. Expected a string with maximum length 10485760."],
    "stale_reasoning": [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "Item 'rs_0c38' of type 'reasoning' was provided without its required following item.",
        "Item with id 'rs_0c38' not found. Items are not persisted when store is set to false.",
        "Corrupted thought signature.",
    ],
}


@pytest.mark.parametrize(("defect", "message"), [(d, m) for d, messages in WORDINGS.items() for m in messages])
def test_a_wording_points_to_its_defect_first(defect, message):
    assert read(message).defects[0] == defect


@pytest.mark.parametrize(
    ("message", "least", "most", "limit"),
    [
        ("request contains 54 images, exceeding the maximum of 50 allowed per request", 1, 53, 50),
        ("Too much media: 30 document pages + 80 images > 100", 1, 79, None),
        ("Model 'kimi-k2.6' supports at most 4 images (request id: 2 3)", 1, 9, 4),
        ("messages.3.content.7: image exceeds 5 MB maximum", 10_000, 1 << 30, 5 << 20),
        ("Expected a string with maximum length 1,048,576, but got length 1600021", 500, 1 << 30, 1_048_576),
    ],
)
def test_a_limit_is_told_from_the_figures_around_it(message, least, most, limit):
    assert read(message).limit(least, most) == limit


@pytest.mark.parametrize(
    ("message", "location"),
    [
        ("messages.39.content.38.image.source.base64.data: too wide", Location(39, 38, "data")),
        ("Invalid 'input[206].id': string too long.", Location(206, None, "id")),
        ("Invalid 'messages[2].content[1].image_url'", Location(2, 1, "image_url")),
        ("the message at position 30 must not be empty", Location(30)),
        ("Bad request", None),
    ],
)
def test_a_location_is_read(message, location):
    assert read(message).location == location


@pytest.mark.parametrize(
    ("status", "message", "fault"),
    [
        (500, "Jinja Exception: Conversation roles must alternate", Fault.REQUEST),
        (500, "The server had an error while processing your request.", Fault.SERVICE),
        (502, "Bad gateway", Fault.SERVICE),
        (403, "user quota is not enough", Fault.SERVICE),
        (400, "max_tokens is too large: 6000. This model supports at most 4096 completion tokens.", Fault.SETTING),
        (400, "Input text data may contain inappropriate content.", Fault.CONTENT),
        (200, "Output blocked by content filtering policy", Fault.CONTENT),
        (400, "Content Exists Risk", Fault.CONTENT),
        (400, "You're out of extra usage. Add more and keep going.", Fault.PLAN),
        (400, "Your credit balance is too low.", Fault.SERVICE),
    ],
)
def test_whether_another_request_could_help_does_not_go_by_the_status_alone(status, message, fault):
    assert read(message, status).fault is fault


def test_a_refusal_by_policy_names_nothing_to_mend():
    error = read("This image was flagged as invalid. Reasoning about it is not allowed, and tools are not available.")
    assert error.fault.is_policy and not (error.defects or error.thinking_rules or error.refuses_tools)


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        ("messages.1.content.0.type: Expected `thinking` or `redacted_thinking`", ThinkingRule.MUST_LEAD),
        ("`thinking` blocks in the latest assistant message cannot be modified", ThinkingRule.BOUND),
        ("thinking is enabled but reasoning_content is missing in assistant tool call", ThinkingRule.REQUIRED),
        ("property 'messages.2.assistant.reasoning_content' is unsupported", ThinkingRule.UNWANTED),
        ("messages.1.content.0: Invalid `signature` in `thinking` block", ThinkingRule.BAD_SIGNATURE),
    ],
)
def test_a_rule_about_thinking_is_read(message, rule):
    assert read(message).thinking_rules == (rule,)
