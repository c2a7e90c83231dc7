"""The pages show what happened, and not what is usual."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.browser.test_composer import composer, send
from tests.gateway.strict import enforce, images_in, photo
from tests.rig import Agent, call, raw, think


def test_after_a_rewind_the_chart_goes_by_time_and_the_window_is_marked(server, signed_in):
    agent = Agent(server)
    agent.work("Start.", 9000)
    early = list(agent.history)
    agent.work("More.", 9000, 9000)
    agent.post("rollover")
    agent.ask("In the new window.")
    agent.history = early
    agent.work("Back again.", 20_000)
    page = signed_in(server, f"/sessions/{agent.session}/")
    expect(page.locator("#w2")).to_contain_text("abandoned")
    expect(page.locator("#about")).to_contain_text("by gateway")
    heights = [float(point.split(",")[1]) for point in page.locator("polyline").get_attribute("points").split()]
    dot = float(page.locator("circle.now").get_attribute("cy").rstrip("%")) * 10
    assert heights[-1] == min(heights) and abs(dot - heights[-1]) < 10


def test_the_edge_is_dashed_on_a_mended_image_and_solid_on_a_thought_that_is_sent(server, signed_in):
    agent = Agent(server, "messages", family="claude")
    enforce(agent, images_in, "This model does not support image inputs")
    agent.hear("Look.", photo()).step([think("A THOUGHT"), call("bash")])
    agent.step()
    assert agent.model.last.texts("think") == ["A THOUGHT"]
    page = signed_in(server, f"/sessions/{agent.session}/")
    expect(page.locator("#e2")).to_have_class(re.compile("shortened"))
    expect(page.locator(".event", has_text="A THOUGHT")).to_have_class(re.compile(r"\bseen\b"))


def test_a_session_whose_id_came_as_utf8_is_found_by_its_button(server, signed_in):
    agent = Agent(server)
    agent.session = f"会话-é-{agent.session}"
    agent.headers["x-session-id"] = agent.session.encode().decode("latin-1")
    agent.work("Start.", 9000, 9000)
    page = signed_in(server, f"/sessions/{quote(agent.session)}/")
    expect(page.locator("#about")).to_contain_text(agent.session)
    page.locator("turnleaf-button button").click()
    expect(page.locator(".bubble")).to_contain_text("Window #2 opened")


def test_connect_says_while_config_toml_is_refused(start_server, signed_in):
    server = start_server()
    server.configure("[rollover]\nthreshold_ratio = 7")
    page = signed_in(server, "/connect/")
    expect(page.get_by_role("alert")).to_contain_text("threshold_ratio")
    server.configure("")
    page.reload()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".connect pre").first).to_contain_text("setup claude")


def test_the_composer_names_a_bad_key_and_shows_a_plain_reason(server, signed_in):
    model = Agent(server).model
    page = composer(signed_in, server, model)
    send(page, model, "Hello.", raw("Your region is not served.", status=403, content_type="text/plain"))
    expect(page.locator("#failure")).to_have_text("403 · Your region is not served.")
    page.get_by_label("Provider key").fill("sk-abc…")
    send(page, model, "Hello.")
    expect(page.locator("#failure")).to_contain_text("Paste it again")
