"""Nobody loses their place in what they were reading or doing."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_conversation import opened
from tests.rig import Agent, call, say


def talk(agent, turns):
    for turn in turns:
        agent.hear(f"Request {turn}.").recall(call("bash", command=f"make {turn}")).recall(say(f"Answer {turn}."))
    agent.ask(f"After {turns[-1]}.", f"Done with {turns[-1]}.")
    return agent


def reading(page, text):
    return page.locator("#pane").get_by_text(text, exact=True)


def test_newest_works_once_a_held_conversation_has_outgrown_its_page(server, signed_in):
    page = opened(signed_in, agent := talk(Agent(server), range(40)), "#transcript")
    page.locator("#outline").get_by_text("Request 13.").click()
    talk(agent, range(40, 90))
    expect(page.locator("#later")).to_be_attached()
    page.get_by_role("link", name="Newest").click()
    expect(reading(page, "Done with 89.")).to_be_in_viewport()


def test_another_view_a_cleared_search_and_earlier_keep_what_was_being_read(server, signed_in):
    page = opened(signed_in, talk(Agent(server), range(160)), "#transcript")
    page.locator("#outline").get_by_text("Request 135.").click()
    page.get_by_label("Search this session").fill("make")
    expect(page.locator(".hit").first).to_be_visible()
    page.get_by_label("Search this session").fill("")
    expect(reading(page, "Request 135.")).to_be_in_viewport()
    for view in ("Requests and answers", "Everything"):
        page.get_by_role("link", name=view).click()
        expect(page.locator(".tabs [aria-current]")).to_have_text(view)
        expect(reading(page, "Request 135.")).to_be_in_viewport()
    first = page.locator("#pane").get_attribute("data-first")
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator("#pane")).not_to_have_attribute("data-first", first)
    expect(page.locator(f"#e{first}")).to_be_in_viewport()


def test_the_snippet_of_a_call_is_its_arguments_and_no_stop_word_is_marked(server, signed_in):
    agent = Agent(server)
    agent.ask("Start.", call("bash", command='echo "the zeppelin"\nls', cwd="/srv"), "Done.")
    page = opened(signed_in, agent, "?q=where is the zeppelin")
    assert page.locator(".hit code").text_content() == 'command: echo "the zeppelin"\nls\ncwd: /srv'
    expect(page.locator(".hit mark")).to_have_text(["zeppelin"])


def test_the_import_dialog_outlasts_the_same_files_and_an_opened_session(server, signed_in, tmp_path):
    agent = Agent(server)
    agent.ask("Bring me back.")
    (tmp_path / "log.jsonl").write_text(server.run("export", agent.session, "--format", "jsonl").stdout)
    page = signed_in(server)
    page.get_by_role("button", name="Import logs").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "log.jsonl")
    page.locator("input[type=file]").dispatch_event("cancel")  # as the browser does when the choice is the same
    page.get_by_role("button", name="Import", exact=True).click()
    with page.context.expect_page() as tab:
        page.get_by_role("link", name="Open").click()
    expect(tab.value.locator("h1")).to_have_text("Bring me back.")
    expect(page.get_by_role("dialog")).to_be_visible()


@pytest.mark.parametrize("width", [920, 1024, 1210])
def test_the_header_says_who_is_signed_in_and_sign_out_is_on_the_screen(server, signed_in, width):
    page = signed_in(server, viewport={"width": width, "height": 700})
    expect(page.locator("#sign-out")).to_contain_text("owner")
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)


def test_the_button_follows_the_pages_language(server, signed_in):
    agent = Agent(server)
    agent.ask("Hello.")
    page = opened(signed_in, agent)
    page.evaluate("() => { document.documentElement.lang = 'zh-CN'; }")
    expect(page.locator("turnleaf-button button")).to_have_attribute("lang", "zh-hans")
