"""What comes of a refusal: it is recorded and told truly, and its mend lasts until it is undone."""

import pytest

from tests.gateway.strict import (
    OPAQUE,
    enforce,
    images_in,
    mends_of,
    photo,
    refusals_of,
    revive,
    size_of,
    traits_of,
    with_images,
)
from tests.rig import Agent, fail, say, until

TOO_WIDE = "Image width exceeds 2000 pixels."


def test_if_no_mend_helps_the_agent_gets_the_first_error_and_the_session_is_as_it_was(agent):
    sent = with_images(agent, [photo(), photo()])
    down = [True]
    enforce(agent, lambda _: down, lambda seen: "Too many images. Max is 1." if images_in(seen) == sent else "No.")
    assert "Too many images" in agent.hear("Look.").send().text
    assert (mends_of(agent), traits_of(agent), refusals_of(agent)[0]["outcome"]) == ([], {}, "failed")
    down.clear()
    agent.step()
    assert images_in(agent.model.last) == sent


def test_an_undone_mend_sends_the_original_and_is_made_again_if_that_is_refused(agent):
    sent, strict = with_images(agent, [photo()]), [True]
    revive(agent, enforce(agent, lambda seen: strict and images_in(seen)), "no_images")
    assert [agent.post("mends/1/revert")["ok"] for _ in range(2)] == [True, False]
    strict.clear()
    agent.ask("Look again.")
    assert images_in(agent.model.last) == sent
    strict.append(True)
    agent.ask("Once more.")
    assert [(mend["number"], mend["undone"]) for mend in mends_of(agent)] == [(1, True), (2, False)]


def test_a_mend_holds_in_a_fork_and_after_a_rollover(agent):
    agent.hear("Look.", photo()).recall(say("Seen."))
    refused = enforce(agent, images_in, "This model does not support image inputs")
    agent.work("Build.", 3_000, 3_000, 3_000)
    count = len(refused)
    assert agent.post("rollover")["ok"]
    agent.ask("Go on.")
    agent.headers["x-session-id"] += "-fork"
    agent.ask("And on.")
    assert len(refused) == count and "Image left out" in agent.model.last.text


def test_mends_and_refusals_survive_an_export(new_agent, start_server, tmp_path):
    agent = new_agent()
    with_images(agent, [photo(4000, 40)])
    refused = enforce(agent, lambda seen: any(max(size_of(data)) > 2000 for data in images_in(seen)), TOO_WIDE)
    before, rows = revive(agent, refused, "wide_image"), (mends_of(agent), refusals_of(agent))
    (file := tmp_path / "session.jsonl").write_text(
        agent.server.run("export", agent.session, "--format", "jsonl").stdout
    )
    agent.server, count = start_server(), len(refused)
    assert [agent.server.run("import", file).returncode for _ in range(2)] == [0, 0]
    agent.ask("Elsewhere.")
    assert (mends_of(agent), refusals_of(agent)) == rows and len(refused) == count and agent.model.last.extends(before)


@pytest.mark.parametrize(
    ("status", "wording", "advice"),
    [(400, OPAQUE, "Rewind"), (429, "Slow down.", "Wait"), (400, "temperature must be 1", "setting")],
)
def test_rescue_does_not_claim_to_have_helped(new_agent, status, wording, advice):
    agent = new_agent().preload("Build.", *[3_000] * 8)
    enforce(agent, lambda seen: "Poison" in seen.text, wording, status)
    assert agent.hear("Poison.").send().status == status
    del agent.history[-1]
    status, receipt = agent.ask("/rescue status").text, agent.ask("/rescue").text
    assert status.startswith("❌") and wording in status
    assert receipt.startswith("❌") and wording in receipt and advice in receipt and agent.state()["windowNo"] == 1
    agent.ask("Something else.")
    assert agent.ask("/rescue").text.startswith("✅")


def test_with_no_automatic_attempts_rescue_makes_the_mend(start_server):
    agent = Agent(start_server("[rescue]\nmax_attempts_per_turn = 0"))
    with_images(agent, [photo()])
    refused = enforce(agent, images_in, "This model does not support image inputs")
    assert agent.hear("Look.").send().status == 400 and agent.post("rescue", preview=True)["ok"] and not mends_of(agent)
    assert agent.post("rescue")["receipt"].startswith("✅ Mended")
    count = len(refused)
    agent.step()
    assert len(refused) == count


def test_a_refusal_on_grounds_of_content_is_never_mended(agent):
    with_images(agent, [photo()])
    refused = enforce(agent, images_in, "Your input image may contain content that our safety system does not allow.")
    assert agent.hear("Look.").send().status == 400 and all(map(images_in, refused))


def test_a_key_that_an_error_quotes_is_not_stored(agent):
    key = "sk-proj-" + "a1B2" * 12
    agent.hear("Hello.").send(fail(401, f"Incorrect API key provided: {key}"))
    [refusal] = refusals_of(agent)
    assert (refusal["status"], refusal["at"], refusal["outcome"]) == (401, 1, "passed") and key not in refusal["error"]


def test_an_error_in_the_middle_of_a_reply_is_recorded_too(agent):
    assert "Overloaded" in agent.hear("Hello.").send([say("Half"), fail(200, "Overloaded")]).text
    until(lambda: refusals_of(agent))
    assert [refusal["outcome"] for refusal in refusals_of(agent)] == ["passed"]
