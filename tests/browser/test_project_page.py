"""A project's page, as a person uses it."""

from playwright.sync_api import expect

from tests.browser.test_notes import box, save
from tests.projects.test_naming import agent_in
from tests.projects.test_recall import decide


def test_a_person_pins_edits_and_searches(server, signed_in):
    decide(server, "/srv/browser/shop").use("ctx_notes", op="write", scope="project", text="Run tests with -j1.")
    page = signed_in(server)
    page.get_by_role("navigation").get_by_role("link", name="Projects").click()
    page.locator('a[href$="browser%2Fshop"]').click()
    page.on("dialog", lambda question: question.accept())
    for text in ("Never push to <main>.", "Withdrawn."):
        page.get_by_role("button", name="Pin a text").click()
        box(page).fill(text)
        save(page)
        expect(page.locator("#pins")).to_contain_text(text)
    page.locator("form", has_text="Withdrawn.").get_by_role("button", name="Unpin").click()
    expect(page.locator("#pins")).not_to_contain_text("Withdrawn.")

    page.get_by_role("button", name="Edit").click()
    box(page).fill("Run tests with -j1.\nAsk before you deploy.")
    page.context.clear_cookies()
    save(page)
    expect(page.locator("#trouble")).to_contain_text("Your sign-in has ended")
    page.context.request.get(f"/login?token={server.token}")
    save(page)
    expect(page.locator("#notes .yours")).to_have_text("Ask before you deploy.")
    page.locator("#notes").get_by_role("button", name="Delete").click()
    expect(page.locator("#notes s")).to_be_visible()
    page.get_by_role("button", name="Versions").click()
    page.get_by_role("button", name="Restore").first.click()
    expect(page.locator("#notes .yours")).to_have_text("Ask before you deploy.")

    page.get_by_label("Search this project").fill("Kafka")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_contain_text("We chose NATS")

    today = agent_in(server, "/srv/browser/shop")
    today.ask("Hello.", "Hi.")
    seen = today.model.last.text
    assert "Never push to <main>." in seen and "Ask before you deploy." in seen and "Withdrawn" not in seen
