"""Reading a session as a conversation."""

import re

from playwright.sync_api import expect

from tests.browser.test_pages import live
from tests.rig import Agent
from tests.rig.script import Part, call, filler, hang_up, say

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
HOSTILE = """<script>alert(1)</script><img src=x onerror=alert(1)> <b hx-post="/x" style="color:red">raw</b>

![remote](http://127.0.0.1:1/pixel.png) [run](javascript:alert(1)) [inside](/login?token=x)

| left | right |
|:--|--:|
| **1** | `<i>` |"""


def opened(signed_in, agent, query=""):
    return live(signed_in(agent.server, f"/sessions/{agent.session}/{query}"))


def test_path_reads_in_order_with_the_rest_folded_where_it_parts(server, signed_in):
    agent = Agent(server)
    agent.ask("First request.", "First answer.")
    before = list(agent.history)
    agent.ask("Rewound request.", "Rewound answer.")
    agent.history = before
    agent.hear("Second request.").send([say("Half an ans"), hang_up()])
    agent.step([say("\n\n"), call("bash", command="ls")], "Second answer.")
    agent.step()
    page = opened(signed_in, agent)
    rows = ["First request", "First answer", "Another branch", "Second request", "broke off", "ls", "Second answer"]
    expect(page.locator("#lines > li")).to_have_text([re.compile(row) for row in rows])
    expect(page.locator(".prose", has_text="Rewound answer.")).to_be_hidden()

    page.get_by_text("Another branch").click()
    page.get_by_role("link", name="Read this branch").click()
    expect(page.locator("#lines > .request")).to_contain_text(["First request.", "Rewound request."])
    page.get_by_role("link", name="Back to the main conversation").click()
    page.get_by_role("link", name="Requests and answers").click()
    brief = ["First request.", "First answer.", "Second request.", "Second answer."]
    expect(page.locator("#lines > li .said")).to_have_text(brief)


def test_markdown_diffs_and_images_show_and_markup_stays_text(server, signed_in, protocol):
    """The fixture fails the test on any violation of the content security policy."""
    agent = Agent(server, protocol)
    output = f"\x1b[31mred\x1b[0m \x1b]0;title\x07{HOSTILE}"
    edit = call("bash", path="a.py", old_string="same\nold <b>", new_string="same\nnew <b>", result=output)
    agent.hear(HOSTILE, Part("image", PIXEL)).step(edit, HOSTILE)
    agent.step()
    page = opened(signed_in, agent)
    page.locator(".event summary", has_text="a.py").click()
    expect(page.locator(".diff > span")).to_have_text(["same", "-old <b>", "+new <b>"])
    assert page.locator(".result pre").text_content() == f"red {HOSTILE}"
    expect(page.locator(".prose td strong")).to_have_text("1")
    expect(page.locator(".prose")).to_contain_text("<script>alert(1)</script>")
    expect(page.locator("#pane :is(script, [style], [hx-post], [onerror])")).to_have_count(0)
    expect(page.locator(".prose a[href]")).to_have_text(["remote"])
    page.locator("#pane img").scroll_into_view_if_needed()
    expect(page.locator("#pane img")).to_have_js_property("naturalWidth", 1)


def test_it_follows_a_running_session_but_holds_still_for_a_reader(server, signed_in):
    agent = Agent(server)
    for turn in range(60):
        agent.hear(f"Request {turn}.").recall(say(f"Answer {turn}."))
    agent.ask("Request 60.", "Answer 60.")
    page = opened(signed_in, agent, "#transcript")
    agent.ask("Request 61.", "Answer 61.")
    expect(page.get_by_text("Answer 61.")).to_be_in_viewport()

    page.locator("#outline").get_by_text("Request 13.").click()
    reading = page.locator("#pane").get_by_text("Request 13.")
    expect(reading).to_be_in_viewport()
    place = reading.bounding_box()
    for turn in (62, 63):
        agent.ask(f"Request {turn}.", f"Answer {turn}.")
    expect(page.get_by_text("Answer 63.")).to_be_attached()
    assert reading.bounding_box() == place
    page.get_by_role("link", name="Newest").click()
    expect(page.get_by_text("Answer 63.")).to_be_in_viewport()
    page.locator("#outline").get_by_text("Request 0.").click()
    expect(page.locator("#pane").get_by_text("Request 0.")).to_be_in_viewport()


def test_hits_are_counted_and_paged_and_lead_to_the_highlighted_words(server, signed_in):
    agent = Agent(server)
    deep = f"{filler('before', 3000)}\nThe zeppelin has landed.\n{filler('after', 3000)}"
    agent.preload("Start.", deep, *(f"kumquat number {n}" for n in range(25))).ask("Go on.", "Yes.")
    page = opened(signed_in, agent, "?q=kumquat")
    expect(page.locator("#events")).to_contain_text("25 results")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".hit")).to_have_count(5)
    page.get_by_label("Search this session").fill("zeppelins")
    expect(page.locator(".hit")).to_have_count(1)
    page.locator(".hit a").click()
    expect(page.locator("#pane mark")).to_have_text("zeppelin")
    expect(page.locator("#pane mark")).to_be_in_viewport()
