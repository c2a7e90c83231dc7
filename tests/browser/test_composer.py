"""The embed page's composer, through the gateway."""

import threading

import pytest
from playwright.sync_api import expect

from tests.rig import ANCHOR, Agent, fail, filler, hang_up, raw, say, stall, think

KEY = "typed-dummy-key-7f3a"


@pytest.fixture
def model(server):
    return Agent(server).model


def composer(signed_in, server, model, protocol="chat"):
    page = signed_in(server, "/embed/")
    page.get_by_label("Upstream").select_option("rig")
    page.get_by_label("Protocol").select_option(protocol)
    page.get_by_label("Model").fill(model.name)
    page.get_by_label("Provider key").fill(KEY)
    return page


def send(page, model, text, *moves):
    model.will(*moves)
    page.get_by_label("Message", exact=True).fill(text)
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_a_chat_goes_on_across_a_click_and_the_key_stays_in_the_page(signed_in, server, model, protocol):
    page = composer(signed_in, server, model, protocol)
    send(page, model, "Show the log.", filler("EARLY", 6000))
    send(page, model, "Thanks.", [think("Hm."), say("<b>不客气</b>")])
    expect(page.get_by_role("log").locator("li").last).to_have_text("<b>不客气</b>")
    expect(page.locator("#reading")).to_contain_text("of 64,000 tokens")

    page.get_by_label("Message", exact=True).fill("a draft")
    page.locator("turnleaf-button button").click()
    expect(page.get_by_role("log")).to_contain_text("✅ Window #2 opened")
    expect(page.get_by_label("Message", exact=True)).to_have_value("a draft")
    send(page, model, "Go on.", "Going.")
    assert ANCHOR in model.last.text
    assert "EARLY 200:" not in model.last.text
    assert not model.invalid

    assert KEY in str(model.last.headers)
    assert "turnleaf_session" not in str(model.last.headers)
    assert KEY not in page.url + str(page.context.storage_state()) + server.log
    assert not any(KEY.encode() in file.read_bytes() for file in server.home.rglob("*") if file.is_file())


@pytest.mark.parametrize("move", [fail(401, "Incorrect API key"), [say("Half a rep"), hang_up()]], ids=["401", "cut"])
def test_a_failure_is_shown_and_gives_the_message_back(signed_in, server, model, move):
    page = composer(signed_in, server, model)
    send(page, model, "Hello.", move)
    expect(page.locator("#failure")).to_be_visible()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Hello.")
    expect(page.get_by_role("log").locator("li")).to_have_count(0)


@pytest.mark.parametrize(
    ("move", "message"),
    [
        (raw("<html>" + "<p>Bad gateway</p>" * 99, status=502, content_type="text/html"), "502 · The provider, or a"),
        (raw('{"error": {"message": "No credit left."}}', content_type="application/json"), "No credit left."),
    ],
    ids=["html", "200"],
)
def test_an_odd_failure_gets_a_short_and_true_message(signed_in, server, model, move, message):
    page = composer(signed_in, server, model)
    send(page, model, "Hello.", move)
    expect(page.locator("#failure")).to_contain_text(message)
    assert len(page.locator("#failure").inner_text()) < 100


def test_a_stopped_server_is_named(signed_in, start_server):
    server = start_server()
    page = composer(signed_in, server, model := Agent(server).model)
    server.stop()
    send(page, model, "Hello.")
    expect(page.locator("#failure")).to_contain_text("Turnleaf did not answer")


def test_stop_keeps_what_had_come_and_the_chat_goes_on(signed_in, server, model):
    page, go_on = composer(signed_in, server, model), threading.Event()
    model.will([say("Once upon a time"), stall(go_on), say(" never")])
    page.get_by_label("Message", exact=True).fill("A story.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Once upon a time")
    page.get_by_role("button", name="Stop").click()
    go_on.set()
    send(page, model, "Shorter.", "The end.")
    expect(page.locator("#failure")).to_be_hidden()
    assert model.last.texts("say") == ["Once upon a time"]
