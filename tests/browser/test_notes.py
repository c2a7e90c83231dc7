"""Nothing that a person typed, or that the model wrote meanwhile, is lost."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_pages import live
from tests.rig import Agent


@pytest.fixture
def agent(server):
    agent = Agent(server)
    agent.use("ctx_notes", op="write", text="Use spaces.\nTest first.")
    return agent


@pytest.fixture(params=["page", "admin"])
def editor(request, server, signed_in, agent):
    """A tab with the agent's note open for editing."""
    if request.param == "admin":
        page = signed_in(server, f"/admin/engine/note/?q={agent.session}")
        page.locator("#result_list").get_by_role("link", name="notes").click()
    else:
        page = live(signed_in(server, f"/sessions/{agent.session}/"))
        page.get_by_role("button", name="Edit").click()
    expect(box(page)).to_have_value("Use spaces.\nTest first.")
    return page


def box(page):
    return page.get_by_role("textbox", name="Text")


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()


def saved_note(page, agent):
    expect(box(page)).to_have_count(0)
    return "".join(note["text"] for note in agent.server.api("GET", f"/sessions/{agent.session}/notes")["items"])


def test_what_the_model_added_meanwhile_is_merged_in(editor, agent):
    box(editor).fill("Use tabs.\nTest first.")
    agent.use("ctx_notes", op="append", text="Port 8080.")
    save(editor)
    assert saved_note(editor, agent) == "Use tabs.\nTest first.\nPort 8080."


def test_conflict_shows_both_texts_and_a_second_save_settles_it(editor, agent):
    box(editor).fill("Use tabs.\nTest first.")
    agent.use("ctx_notes", op="write", text="Use four spaces.\nTest first.")
    save(editor)
    expect(editor.get_by_text("Nothing was saved")).to_be_visible()
    expect(editor.locator("form pre").first).to_contain_text("Use four spaces.")
    save(editor)
    assert saved_note(editor, agent) == "Use tabs.\nTest first."


def test_text_outlasts_an_ended_sign_in_and_a_new_one(editor, agent):
    box(editor).fill("Use tabs.")
    editor.context.clear_cookies()
    agent.ask("Go on.", "Yes.")
    save(editor)
    expect(editor.locator("#trouble")).to_contain_text("Your sign-in has ended")
    for _ in range(2):
        editor.context.request.get(f"/login?token={agent.server.token}")
    save(editor)
    assert saved_note(editor, agent) == "Use tabs."


def test_new_note_of_a_taken_name_joins_it_and_a_deleted_one_is_restored(server, signed_in, agent):
    page = live(signed_in(server, f"/sessions/{agent.session}/"))
    page.get_by_role("button", name="Write a note").click()
    box(page).fill("Be brief.")
    page.get_by_role("button", name="Save", exact=True).dblclick()
    assert saved_note(page, agent) == "Use spaces.\nTest first.\nBe brief."
    expect(page.locator("#notes pre")).to_contain_text("Be brief.")

    page.locator("#notes").get_by_role("button", name="Delete").click()
    expect(page.locator("#notes s")).to_have_text("notes")
    assert saved_note(page, agent) == ""
    page.get_by_role("button", name="Versions").click()
    expect(page.locator("#dialog li").first).to_contain_text("The model reads this one")
    page.get_by_role("button", name="Restore").last.click()
    expect(page.locator("#notes pre")).to_have_text("Use spaces.\nTest first.")


def test_escape_asks_before_it_discards_and_a_pin_comes_and_goes(server, signed_in, agent):
    page = live(signed_in(server, f"/sessions/{agent.session}/"))
    page.get_by_role("button", name="Pin a text").click()
    box(page).fill("Never push\nto main.")
    for _ in range(2):  # with no listener, Playwright answers the question with no
        page.keyboard.press("Escape")
    save(page)
    expect(page.locator("#pins")).to_contain_text("1. Never push")

    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Unpin").click()
    expect(page.locator("#pins")).to_contain_text("None yet")
    page.get_by_role("button", name="Edit").click()
    box(page).fill("A slip.")
    page.keyboard.press("Escape")
    assert saved_note(page, agent) == "Use spaces.\nTest first."


def test_after_a_rewind_the_admin_names_the_version_that_the_model_reads(server, signed_in, agent):
    before = list(agent.history)
    agent.use("ctx_notes", op="write", text="Abandoned.")
    agent.history = before
    agent.ask("Another way.", "Yes.")
    page = signed_in(server, f"/admin/engine/note/?q={agent.session}")
    page.locator("#result_list").get_by_role("link", name="notes").click()
    expect(page.get_by_text("The model reads another version")).to_be_visible()
    page.locator("p", has_text="The model reads this one").get_by_role("link").click()
    expect(box(page)).to_have_value("Use spaces.\nTest first.")
    expect(page.get_by_text("The model reads another version")).to_have_count(0)
