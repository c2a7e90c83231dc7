"""A press lands on what the person saw, and does what they were told."""

import threading

from playwright.sync_api import expect

from tests.browser.test_composer import composer
from tests.browser.test_pages import live, meter
from tests.rig import Agent, say, stall

PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 400, "height": 900}}


def test_by_touch_rows_stay_put_new_sessions_show_and_the_receipt_names_its_session(server, signed_in):
    older, newer, newest = agents = [Agent(server) for _ in range(3)]
    for agent in agents:
        agent.headers["x-turnleaf-project"] = f"/{older.session}"
    older.work("The older task.", 9000, 9000)
    newer.work("The newer task.", 9000, 9000)
    page = live(signed_in(server, f"/?project=/{older.session}", **PHONE))
    button = meter(page, newer).locator("turnleaf-button")
    place = button.bounding_box()
    older.ask("Go on.")
    newest.ask("A third task.")
    expect(meter(page, newest)).to_be_visible()
    assert button.bounding_box() == place

    page.touchscreen.tap(place["x"] + 13, place["y"] + 13)
    expect(button.locator(".bubble")).to_contain_text("The newer task.")
    assert (older.state()["windowNo"], newer.state()["windowNo"]) == (1, 2)
    newest.ask("And on.")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Sort again").tap()
    expect(page.locator("[data-session]").first).to_have_attribute("data-session", newest.session)


def test_the_round_button_does_not_move_when_a_reply_ends(server, signed_in):
    model, go_on = Agent(server).model, threading.Event()
    page = composer(signed_in, server, model)
    model.will([say("Once"), stall(go_on), say(" more")])
    page.get_by_label("Message", exact=True).fill("A story.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Stop")).to_be_enabled()
    place = page.locator("turnleaf-button").bounding_box()
    go_on.set()
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()
    assert page.locator("turnleaf-button").bounding_box() == place


def test_the_delete_dialog_names_all_that_goes(server, signed_in):
    parent = Agent(server)
    parent.work("The parent.", 100)
    child, late = Agent(server), Agent(server)
    child.history = list(parent.history)
    for each in (child, late):
        each.headers["x-parent-session-id"] = parent.session
    child.ask("A forked sub-agent.")
    page = signed_in(server, f"/sessions/{parent.session}/")
    page.get_by_text("More", exact=True).click()
    page.get_by_role("button", name="Delete").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("checkbox")).to_be_checked()
    expect(dialog.locator("label")).to_contain_text(child.session)
    expect(dialog).not_to_contain_text("keeps its own copy")
    late.ask("Started since.")
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("h1")).to_have_text("Sessions")
    assert [each.state()["ok"] for each in (parent, child, late)] == [False, False, True]


def test_a_preview_opens_at_its_top_and_is_shown_again_if_the_agent_has_moved_on(server, signed_in):
    agent = Agent(server)
    agent.work("Start.\n" + "A line of the request.\n" * 60, 9000, 9000)
    agent.work("Go on.", 100)
    page = signed_in(server, f"/sessions/{agent.session}/", viewport={"width": 1000, "height": 500})
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Preview rollover").click()
    expect(dialog.get_by_text("preview: nothing has changed")).to_be_in_viewport()
    agent.work("Something else.", 100)
    dialog.get_by_role("button", name="Roll over").click()
    expect(dialog.get_by_role("alert")).to_be_in_viewport()
    assert agent.state()["windowNo"] == 1
    dialog.get_by_role("button", name="Roll over").click()
    expect(dialog).to_contain_text("Window #2 opened")
