"""The button in hosts that are less kind: they zoom, scroll, swap its session, or lose their server."""

import json
import re
import signal
import uuid

import pytest
from playwright.sync_api import expect

from tests.browser.test_button import busy, host, in_window, receipt
from tests.rig import Agent, raw, until


def page_with(server, markup):
    path = f"/host-{uuid.uuid4().hex}"
    server.provider.routes[path] = raw(f"<!doctype html>{markup}", content_type="text/html")
    return server.provider.url + path


def element(server, session):
    return (
        f'<turnleaf-button session="{session}" token="{server.api("GET", "/embed")["widgetToken"]}"></turnleaf-button>'
    )


def script(server, attributes=""):
    return f'<script src="{server.url}/widget.js" {attributes}></script>'


def gap(page):
    """How far the receipt is from the button, across and down."""
    button, bubble = (page.locator(f"turnleaf-button {part}").bounding_box() for part in ("button", ".bubble"))
    sides = (("x", "width"), ("y", "height"))
    return [max(0, button[a] - bubble[a] - bubble[n], bubble[a] - button[a] - button[n]) for a, n in sides]


def test_it_works_as_a_module(page, server):
    page.goto(page_with(server, script(server, 'type="module"') + element(server, busy(server).session)))
    in_window(page.locator("turnleaf-button button"), 1)


def test_a_session_set_before_the_script_loaded_holds_and_can_be_changed(page, server):
    early, later = busy(server), busy(server)
    later.post("rollover")
    setting = f"<script>document.querySelector('turnleaf-button').session = {json.dumps(early.session)}</script>"
    page.goto(page_with(server, element(server, "") + setting + script(server, "async")))
    in_window(page.locator("turnleaf-button button"), 1)
    page.locator("turnleaf-button").evaluate("(button, id) => button.setAttribute('session', id)", later.session)
    in_window(page.locator("turnleaf-button button"), 2)


def test_a_slow_rollover_belongs_to_the_session_that_was_clicked(page, server):
    slow, other, held = busy(server), busy(server), []
    other.post("rollover")
    other.work("More.", 4000, 4000, 100)
    button = host(page, server, slow.session)
    page.route(f"**/{slow.session}/rollover", lambda route: held.append(route))
    in_window(button, 1)
    button.click()
    expect(receipt(page)).to_contain_text("Still waiting")
    page.locator("turnleaf-button").evaluate("(button, id) => { button.session = id }", other.session)
    in_window(button, 2)
    button.click()
    expect(receipt(page)).to_contain_text("Window #3 opened")
    held[0].continue_()
    until(lambda: page.evaluate("receipts.length") == 2)
    expect(receipt(page)).to_contain_text("Window #3 opened")


@pytest.mark.parametrize("by", ["tap", "Enter"])
def test_a_grey_button_gives_its_reason(new_page, server, by):
    page, agent = new_page(has_touch=True), Agent(server)
    agent.ask("Hello.")
    button = host(page, server, agent.session)
    expect(button).to_have_attribute("aria-disabled", "true")
    if by == "tap":
        button.tap(force=True)
    else:
        button.focus()
        page.keyboard.press("Enter")
    expect(page.get_by_text("Too little to archive")).to_be_visible()


@pytest.mark.parametrize("style", ["zoom: 1.7", "zoom: 0.6", "direction: rtl"])
def test_the_receipt_stays_by_the_button(page, server, style):
    box = f'<div style="margin: 300px 200px 2000px">{element(server, busy(server).session)}</div>'
    page.goto(page_with(server, f'<html style="{style}">{script(server)}{box}'))
    in_window(button := page.locator("turnleaf-button button"), 1)
    button.click()
    expect(receipt(page)).to_contain_text("opened")
    for _ in range(2):
        until(lambda: gap(page)[0] == 0 and 0 < gap(page)[1] < 12)
        page.evaluate("scrollBy(0, 90)")


def test_escape_closes_the_receipt_before_the_hosts_dialog(page, server):
    dialog = f"<dialog><input>{element(server, busy(server).session)}</dialog>"
    page.goto(
        page_with(server, f"{script(server)}{dialog}<script>document.querySelector('dialog').showModal()</script>")
    )
    in_window(button := page.locator("turnleaf-button button"), 1)
    button.click()
    expect(page.get_by_text("Window #2 opened")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Window #2 opened")).to_be_hidden()
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_hung_server_shows_and_so_does_its_return(page, start_server):
    server = start_server()
    in_window(button := host(page, server, busy(server).session), 1)
    server.process.send_signal(signal.SIGSTOP)
    try:
        expect(button).to_have_attribute("title", re.compile("did not answer"))
    finally:
        server.process.send_signal(signal.SIGCONT)
    in_window(button, 1)
