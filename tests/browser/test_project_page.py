"""A project's page, as a person uses it."""

from playwright.sync_api import expect

from tests.projects.test_naming import agent_in
from tests.projects.test_recall import decide


def test_a_person_pins_edits_and_searches(server, signed_in):
    decide(server, "/srv/browser/shop").use("ctx_notes", op="write", scope="project", text="Run tests with -j1.")
    page = signed_in(server)
    page.get_by_role("navigation").get_by_role("link", name="Projects").click()
    page.locator('a[href$="browser%2Fshop"]').click()
    for text in ("Never push to <main>.", "Withdrawn."):
        page.get_by_label("New pin").fill(text)
        page.get_by_role("button", name="Pin", exact=True).click()
    page.locator("form", has_text="Withdrawn.").get_by_role("button", name="Unpin").click()
    page.get_by_label("notes", exact=True).fill("Run tests with -j1.\nAsk before you deploy.")
    page.get_by_role("button", name="Save").first.click()
    page.get_by_label("Search this project").fill("Kafka")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_contain_text("We chose NATS")

    today = agent_in(server, "/srv/browser/shop")
    today.ask("Hello.", "Hi.")
    seen = today.model.last.text
    assert "Never push to <main>." in seen and "Ask before you deploy." in seen and "Withdrawn" not in seen
