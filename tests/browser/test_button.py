"""The button in somebody else's page, on another origin."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.rig import Agent, raw, until

HOSTILE = """
*, button, turnleaf-button, #box turnleaf-button {
  width: 300px !important; min-width: 90px !important; height: 9px !important; max-height: 9px !important;
  padding: 14px !important; border: 5px solid red !important; border-radius: 0 !important; font-size: 40px !important;
}
turnleaf-button { transform: scale(2, 0.5) !important; zoom: 3 !important; flex: 1 1 0 !important; }
turnleaf-button::before { content: "overlay" !important; display: block !important; }
#box { display: flex !important; overflow: hidden !important; min-height: 80px !important; }
"""
POLICY = "script-src {0}; connect-src {0} {1}; img-src 'none'; require-trusted-types-for 'script'"


def busy(server):
    agent = Agent(server)
    agent.work("Fix the billing export.", 4000, 4000, 100)
    return agent


def host(page, server, session, *, style="", lang="en", token=None):
    """Open a page with the snippet and a draft, and give its button."""
    embed, path = server.api("GET", "/embed"), f"/host-{uuid.uuid4().hex}"
    snippet = (
        embed["snippet"].replace('"ID"', f'"{session}"').replace(embed["widgetToken"], token or embed["widgetToken"])
    )
    markup = (
        f'<!doctype html><html lang="{lang}"><style>{style}</style><form id="box"><textarea></textarea>{snippet}</form>'
    )
    policy = {"content-security-policy": POLICY.format(server.url, server.url.replace("http", "ws"))}
    server.provider.routes[path] = raw(markup, content_type="text/html", headers=policy)
    page.goto(server.provider.url + path)
    page.evaluate("window.receipts = []; addEventListener('turnleaf-receipt', (event) => receipts.push(event.detail))")
    return page.locator("turnleaf-button button")


def in_window(button, number):
    expect(button).to_have_attribute("title", re.compile(f"Window #{number} ·"))


def receipt(page):
    return page.get_by_role("status")


def requests_to(page, route):
    seen = []
    page.on("request", lambda request: route in request.url and seen.append(request))
    return seen


def test_a_click_in_a_hostile_page_keeps_size_draft_and_focus(page, server):
    agent = busy(server)
    button = host(page, server, agent.session, style=HOSTILE)
    in_window(button, 1)
    box = button.bounding_box()
    assert (box["width"], box["height"]) == (26, 26)
    assert page.locator("turnleaf-button").bounding_box() == box
    expect(button).to_have_css("border-radius", "50%")

    draft = page.locator("textarea")
    draft.fill("half a thought")
    button.click()
    expect(receipt(page)).to_contain_text("✅ Window #2 opened")
    expect(page.get_by_text("✅ Window #2 opened")).to_be_in_viewport(ratio=1)
    expect(draft).to_be_focused()
    expect(draft).to_have_value("half a thought")
    assert [(told["session"], told["ok"], told["windowNo"]) for told in page.evaluate("receipts")] == [
        (agent.session, True, 2)
    ]


def test_a_double_click_opens_one_window(page, server):
    agent, posts = busy(server), requests_to(page, "/rollover")
    button = host(page, server, agent.session)
    in_window(button, 1)
    button.dblclick(delay=60)
    in_window(button, 2)
    assert len(posts) == 1


def test_grey_says_why_and_recovers_without_polling(page, server):
    agent, asked = Agent(server), requests_to(page, "/api/")
    agent.ask("Hello.", "Hi.")
    page.clock.install()
    pushes = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: pushes.append(frame)))
    button = host(page, server, agent.session)
    until(lambda: button.is_disabled() and pushes)
    asked.clear()
    assert agent.state()["reason"] in button.get_attribute("title")
    button.click(force=True)
    for pongs in range(1, 4):
        page.clock.run_for(4_000)
        until(lambda pongs=pongs: button.is_disabled() and pushes.count("pong") >= pongs)

    agent.work("Read it all.", *[11_000] * 5)
    expect(button).to_have_attribute("data-band", "grace")
    expect(button).to_be_enabled()
    assert not asked


def test_it_polls_while_there_is_no_socket(page, server):
    agent = busy(server)
    page.route_web_socket("**/ws/button/", lambda socket: None)  # one that opens and stays silent
    page.clock.install()
    button = host(page, server, agent.session)
    expect(button).to_be_visible()
    page.clock.run_for(4100)
    in_window(button, 1)
    agent.post("rollover")
    page.clock.run_for(4000)
    in_window(button, 2)


def test_it_fails_open_and_is_right_again_after_a_restart(page, start_server):
    server = start_server()
    agent = busy(server)
    button = host(page, server, agent.session)
    in_window(button, 1)
    server.stop()
    expect(button).to_have_attribute("title", re.compile("did not answer"))
    button.click()
    expect(receipt(page)).to_contain_text(f"❌ Turnleaf did not answer at {server.url}")

    server.configure("[rollover]\nenabled = false")
    with page.expect_websocket(lambda socket: socket.url.endswith("/ws/button/")):
        server.start()
        expect(button).to_have_attribute("title", re.compile("left to the agent"))
    expect(button).to_be_disabled()


@pytest.mark.parametrize(("token", "truth"), [("1.wrong", "refused this button's token"), (None, "has not seen")])
def test_without_a_state_the_receipt_tells_the_truth(page, server, token, truth):
    host(page, server, "never-seen", token=token).click()
    expect(receipt(page)).to_contain_text(re.compile(f"❌.*{truth}"))


def test_a_widget_token_reads_nothing_else_from_a_page(page, server):
    agent = busy(server)
    host(page, server, agent.session)
    attempt = """([url, method]) => fetch(url, {
        method, headers: {authorization: `Bearer ${document.querySelector("turnleaf-button").getAttribute("token")}`},
    }).then((response) => response.status, () => "refused")"""
    routes = {
        "state?sessionId=x": "GET",
        "sessions": "GET",
        f"sessions/{agent.session}/events": "GET",
        f"sessions/{agent.session}/undo": "POST",
    }
    answers = [page.evaluate(attempt, [f"{server.url}/api/{route}", method]) for route, method in routes.items()]
    assert answers == [200, "refused", "refused", "refused"]


def test_it_follows_its_session_and_buttons_share_a_socket(page, server):
    first, second, sockets = busy(server), busy(server), []
    second.post("rollover")
    page.on("websocket", lambda socket: sockets.append(socket))
    buttons = host(page, server, first.session)
    in_window(buttons, 1)
    page.locator("turnleaf-button").evaluate(
        "(element, id) => { element.after(element.cloneNode()); element.setAttribute('session', id) }", second.session
    )
    in_window(buttons.first, 2)
    in_window(buttons.last, 1)
    assert len(sockets) == 1


def test_a_host_can_cancel_the_click_and_never_sees_its_enter(page, server):
    agent, posts = busy(server), requests_to(page, "/rollover")
    button = host(page, server, agent.session)
    page.evaluate("""window.seen = [];
        addEventListener("turnleaf-rollover", (event) => { event.preventDefault(); seen.push(event.detail.session) });
        addEventListener("keydown", (event) => seen.push(event.key))""")
    in_window(button, 1)
    expect(button).to_have_accessible_name("Open a new context window")
    page.locator("textarea").press("Tab")
    expect(receipt(page)).to_contain_text("Your draft is kept")
    page.keyboard.press("Enter")
    assert (page.evaluate("seen"), posts) == (["Tab", agent.session], [])


@pytest.mark.parametrize(("motion", "moves"), [("no-preference", True), ("reduce", False)])
def test_reduced_motion_stills_it(new_page, server, motion, moves):
    page = new_page(reduced_motion=motion)
    host(page, server, "never-seen").click()
    assert (
        page.locator("turnleaf-button").evaluate("(element) => element.shadowRoot.getAnimations().length > 0") is moves
    )


def test_tooltip_and_receipt_speak_the_hosts_language(page, server):
    button = host(page, server, busy(server).session, lang="zh-CN")
    expect(button).to_have_attribute("title", re.compile("窗口.*\n.*#1"))
    button.click()
    expect(receipt(page)).to_contain_text(re.compile("✅.*窗口"))
