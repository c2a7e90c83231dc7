"""A session that a provider refuses for one block goes on, with that block mended and nothing else changed."""

import json
import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.gateway.strict import (
    OPAQUE,
    attach_pdf,
    enforce,
    images_in,
    photo,
    revive,
    size_of,
    traits_of,
    with_images,
)
from tests.rig import Part, call, filler, say, think
from tests.rig.provider import validate
from tests.rig.script import InvalidError


def worded(*wordings):
    """Run a test with providers' own wordings, and with one that says nothing."""
    return pytest.mark.parametrize("wording", [*wordings, OPAQUE], ids=[*range(len(wordings)), "opaque"])


def is_invalid(seen):
    try:
        validate(seen)
    except InvalidError:
        return True
    return False


@worded("At most 3 image(s) may be provided in one request.", "Too much media: 0 document pages + 6 images > 3")
def test_of_too_many_images_the_oldest_go(agent, wording):
    sent = with_images(agent, [photo() for _ in range(6)])
    refused = enforce(agent, lambda seen: len(images_in(seen)) > 3, wording)
    seen = revive(agent, refused, "too_many_images")
    assert images_in(seen) == sent[3:] and seen.text.count("Image left out") == 3
    assert "archived whole at seq 2.]" in seen.text


@pytest.mark.parametrize(
    ("status", "wording", "defect"),
    [
        (500, "too many images in the message, max allowed is 1", "too_many_images"),
        (404, "No endpoints found that support image input", "no_images"),
        (200, "At most 1 image may be provided.", "too_many_images"),
    ],
)
def test_a_bad_block_is_mended_under_any_status(new_agent, status, wording, defect):
    with_images(agent := new_agent(), [photo(), photo()])
    revive(agent, enforce(agent, lambda seen: len(images_in(seen)) > 1, wording, status), defect)


def test_a_stated_count_of_images_is_kept_to_from_then_on(agent):
    with_images(agent, [photo() for _ in range(5)])
    refused = enforce(agent, lambda seen: len(images_in(seen)) > 4, "Too many images in request. Max is 4.")
    agent.ask("Look.")
    for _ in range(4):
        agent.hear("And this.", newest := photo()).step()
        assert images_in(agent.model.last)[-1] == newest.text
    assert len(refused) == 1 and agent.model.cache_breaks == 2 and traits_of(agent) == {"maxImages": 4}


@pytest.mark.parametrize("in_result", [False, True])
def test_a_heavy_image_is_shrunk_and_its_neighbour_left_alone(new_agent, protocol, in_result):
    agent = new_agent("messages" if in_result and protocol == "chat" else protocol)
    light, heavy = photo(), photo(400, 300)
    agent.hear("Look.", light)
    agent.recall(
        call("read", result=heavy),
    ) if in_result else agent.hear("And.", heavy)
    agent.recall(say("Seen."))
    wording = f"image exceeds 100 KB maximum: {len(heavy.text)} bytes > 102400 bytes"
    refused = enforce(agent, lambda seen: any(len(data) > 102_400 for data in images_in(seen)), wording)
    kept, shrunk = images_in(revive(agent, refused, "heavy_image"))
    assert kept == light.text and size_of(shrunk)[0] >= 200 and len(refused) == 1


@worded("At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels")
def test_a_wide_image_is_scaled_and_the_model_told(agent, wording):
    with_images(agent, [photo(4000, 40)])
    refused = enforce(agent, lambda seen: any(max(size_of(data)) > 2000 for data in images_in(seen)), wording)
    seen = revive(agent, refused, "wide_image")
    assert size_of(images_in(seen)[0]) == (2000, 20) and "resized to 2000×20" in seen.text
    assert "[image 4000×40]" in agent.archived()


def test_an_image_under_the_wrong_media_type_is_labelled_rightly(agent):
    with_images(agent, [photo(kind="JPEG")])
    wording = "Image does not match the provided media type image/png"
    refused = enforce(agent, lambda seen: b"image/png" in seen.raw, wording)
    assert size_of(images_in(revive(agent, refused, "bad_image"))[0]) == (64, 48)


def test_of_two_images_only_the_one_that_cannot_be_read_goes(agent):
    whole, cut = with_images(agent, [photo(), Part("image", photo().text[:400])])
    refused = enforce(agent, lambda seen: cut in images_in(seen), "Could not process image")
    assert images_in(revive(agent, refused, "bad_image")) == [whole]


def test_where_every_image_looks_whole_the_one_that_is_new_goes(agent):
    old = with_images(agent, [photo()])
    agent.ask("Look.")
    agent.hear("And this.", new := photo())
    refused = enforce(agent, lambda seen: new.text in images_in(seen), "Could not process image")
    assert images_in(revive(agent, refused, "bad_image")) == old


def test_a_count_that_no_error_states_is_found_by_halves(agent):
    sent = with_images(agent, [photo() for _ in range(8)])
    assert (
        images_in(revive(agent, enforce(agent, lambda seen: len(images_in(seen)) > 2), "too_many_images")) == sent[6:]
    )


def test_a_huge_text_is_cut_though_the_error_says_nothing(new_agent):
    agent = new_agent(told=False, window=10**6).preload("Build.", 40_000, 500)
    refused = enforce(agent, lambda seen: any(len(text) > 50_000 for text in seen.texts("result")))
    assert 30_000 < len(revive(agent, refused, "long_field").texts("result")[0]) <= 50_000


@worded("messages[1]: unknown variant `image_url`, expected `text`", "This model does not support image inputs")
def test_a_model_that_reads_only_text_gets_pointers_and_the_next_model_the_images(agent, wording):
    sent = with_images(agent, [photo(), photo()])
    revive(agent, enforce(agent, images_in, wording), "no_images")
    agent.switch_model().ask("And you?")
    assert images_in(agent.model.last) == sent


@worded("A maximum of 100 PDF pages may be provided.")
def test_only_the_pdf_of_too_many_pages_goes(agent, wording):
    short, _, long = attach_pdf(agent, 3), agent.recall(say("Read.")), attach_pdf(agent, 140)
    refused = enforce(agent, lambda seen: long.encode() in seen.raw, wording)
    seen = revive(agent, refused, "long_file")
    assert short.encode() in seen.raw and "File left out" in seen.text


@worded("Messages with role 'tool' must be a response to a preceding message with 'tool_calls'")
def test_a_result_with_no_call_is_kept_as_text(agent, wording):
    agent.hear("Build.").recall(say("Building."))
    agent.history += agent.dialect.results([call("bash", result="ORPHAN")])
    agent.recall(say("Built."))
    seen = revive(agent, enforce(agent, is_invalid, wording), "broken_pair")
    assert any(text.endswith("ORPHAN") and "call is missing" in text for text in seen.texts("user"))


@worded("No tool output found for function call call_1.")
def test_a_call_with_no_result_gets_one_that_says_so(agent, wording):
    answered, lost = call("bash", result="FIRST"), call("bash")
    agent.hear("Build.").recall(answered, lost)
    agent.history[-len(agent.dialect.results([answered, lost])) :] = agent.dialect.results([answered])
    seen = revive(agent, enforce(agent, is_invalid, wording), "broken_pair")
    assert seen.texts("result") == ["FIRST", "[The history holds no result for this call. It may not have run.]"]


def test_a_stand_in_comes_before_the_models_next_message(new_agent):
    agent = new_agent().hear("Build.").recall(call("bash"))
    del agent.history[-1]
    agent.recall(say("Never mind."))

    def leaves_a_call_open(seen):
        return any(one.get("tool_calls") and after["role"] != "tool" for one, after in pairwise(seen.body["messages"]))

    revive(agent, enforce(agent, leaves_a_call_open), "broken_pair")


def test_a_result_that_came_late_is_moved_to_its_call(agent):
    agent.hear("Build.").recall(call("bash", result="LATE"))
    agent.history[-1:-1] = agent.dialect.user("Hurry.")
    assert revive(agent, enforce(agent, is_invalid), "broken_pair").texts("result") == ["LATE"]


def test_a_stand_in_gives_way_to_the_result_that_comes_after_all(agent):
    agent.hear("Build.").recall(call("bash", result="REAL"))
    whole = list(agent.history)
    del agent.history[-1]
    revive(agent, enforce(agent, is_invalid), "broken_pair")
    agent.history = whole
    agent.step()
    assert agent.model.last.texts("result") == ["REAL"]


@worded("messages: text content blocks must be non-empty")
def test_an_empty_text_goes(agent, wording):
    agent.hear(agent.session, "").recall(say("Built."))
    refused = enforce(agent, lambda seen: re.search(rb'"text": ?""', seen.raw), wording)
    assert revive(agent, refused, "empty_text").texts("user")[0] == agent.session


@worded("The request body is not valid JSON: no low surrogate in string: line 1 column 9")
def test_half_an_emoji_becomes_a_replacement_character_and_nothing_else_does(agent, wording):
    agent.system += " \udc00"
    agent.preload("Build.", "cut \ud83c, whole 🌱, spelled \\ud83c")
    refused = enforce(agent, lambda seen: re.search("[\ud800-\udfff]", seen.text), wording)
    assert revive(agent, refused, "half_character").result == "cut \ufffd, whole 🌱, spelled \\ud83c"


@pytest.mark.parametrize("protocol", ["chat", "responses"])
@worded('The "function.arguments" parameter of the code model must be in JSON format.')
def test_broken_arguments_are_quoted(agent, wording):
    agent.hear("Build.").recall(replace(call("bash"), text='{"command": "ma')).recall(say("Failed."))
    refused = enforce(agent, lambda seen: not all(text.endswith("}") for text in seen.texts("call")), wording)
    assert json.loads(revive(agent, refused, "bad_arguments").texts("call")[0]) == {"invalid_json": '{"command": "ma'}


@pytest.mark.parametrize(
    "wording",
    [
        "Invalid 'input[9].output': string too long. Expected maximum length 8000.",
        "Got 12000, but 8000 is all we take.",
    ],
)
def test_a_field_past_its_length_keeps_as_much_as_fits(agent, wording):
    agent.preload("Build.", log := filler("log", 3_000), 1_000)
    refused = enforce(agent, lambda seen: any(len(text) > 8_000 for text in seen.texts("result")), wording)
    cut, whole = revive(agent, refused, "long_field").texts("result")
    assert cut.startswith(log[:3_000]) and cut.endswith(log[-3_000:]) and "seq 3" in cut and len(whole) == 4_000
    assert log in agent.archived()


@worded("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
def test_another_providers_call_ids_are_renamed_in_pairs(agent, wording):
    agent.hear("Build.").recall(replace(call("bash", result="OUT"), id="functions.bash:0")).recall(say("Built."))
    refused = enforce(agent, lambda seen: any(":" in part.id for part in seen.parts), wording)
    assert revive(agent, refused, "bad_call").result == "OUT"


def test_reasoning_that_cannot_be_verified_goes_and_later_reasoning_stays(new_agent):
    agent = new_agent("responses")
    agent.ask("Build.", [think("OLD"), call("bash")], "Built.")
    wording = "The encrypted content gAAA...HQ== could not be verified."
    revive(agent, enforce(agent, lambda seen: "OLD" in seen.texts("think"), wording), "stale_reasoning")
    agent.ask("More.", [think("NEW"), call("bash")], "Done.")
    assert agent.model.last.texts("think") == ["NEW"]


def test_a_thought_that_the_agent_altered_is_restored(new_agent):
    agent = new_agent("messages")
    agent.ask("Build.", [think("OWN WORDS"), say("Built.")])
    agent.history[-1]["content"][0]["thinking"] = ""
    wording = "messages.1.content.0: `thinking` blocks in the latest assistant message cannot be modified."
    refused = enforce(agent, lambda seen: "" in seen.texts("think"), wording)
    assert revive(agent, refused, "stale_reasoning").texts("think") == ["OWN WORDS"]


def test_two_defects_behind_one_error_that_names_neither_are_both_mended(agent):
    agent.preload("Build.", "cut \ud83c")
    agent.history += agent.dialect.results([call("bash")])
    refused = enforce(agent, lambda seen: is_invalid(seen) or "\ud83c" in seen.text)
    revive(agent, refused, "broken_pair", "half_character")


def test_a_defect_that_the_provider_did_not_mind_is_left_as_it_is(agent):
    agent.preload("Build.", "cut \ud83c")
    with_images(agent, [photo()])
    assert revive(agent, enforce(agent, images_in), "no_images").result == "cut \ud83c"


def add_orphan(agent):
    agent.history += agent.dialect.results([call("bash")])


def add_open_call(agent):
    agent.recall(call("bash")).history.pop()


DAMAGE = [
    add_orphan,
    add_open_call,
    lambda agent: agent.recall(call("bash", result="cut \ud83c")),
    lambda agent: agent.hear("And.", ""),
    lambda agent: agent.hear("Look.", photo(2400, 8)),
    lambda agent: agent.hear("Look.", photo(), photo(), photo()),
]
RULES = [
    (is_invalid, "Each tool result must follow its tool call."),
    (lambda seen: "\ud83c" in seen.text, "Invalid JSON: lone surrogate."),
    (lambda seen: re.search(rb'"text": ?""', seen.raw), "Text content blocks must be non-empty."),
    (lambda seen: any(max(size_of(each)) > 2000 for each in images_in(seen)), "Image width exceeds 2000 pixels."),
    (lambda seen: len(images_in(seen)) > 2, "At most 2 images may be provided."),
]


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_defects_is_mended_and_no_word_of_the_user_is_lost(agent, seed):
    dice, asked = random.Random(f"{seed}{agent.protocol}"), []
    rules = dice.sample(RULES, len(RULES))
    refused = enforce(
        agent,
        lambda seen: any(breaks(seen) for breaks, _ in rules),
        lambda seen: next(wording for breaks, wording in rules if breaks(seen)),
    )
    for turn in range(3):
        for damage in dice.choices(DAMAGE, k=3):
            asked.append(f"Request {len(asked)} of {agent.session}.")
            damage(agent.hear(asked[-1]).recall(say(f"Reply {len(asked)}.")))
        agent.ask(f"Turn {turn}.")
        count, before = len(refused), agent.model.last
        agent.ask(f"After turn {turn}.")
        assert len(refused) == count and agent.model.last.extends(before)
    assert all(request in agent.model.last.text for request in asked) and "ctx_notes" in agent.model.last.tools
