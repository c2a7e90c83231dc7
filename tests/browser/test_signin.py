"""Signing in, as a person does."""

from playwright.sync_api import expect


def test_a_pasted_token_leads_back_to_the_page_that_was_asked_for(page, server):
    page.goto(f"{server.url}/admin/engine/note/")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token is not valid")).to_be_visible()
    page.get_by_label("Token").fill(f" {server.token} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server.url}/admin/engine/note/")


def test_the_link_leaves_no_token_in_the_address(signed_in, server):
    expect(signed_in(server)).to_have_url(f"{server.url}/")


def test_the_api_docs_work_with_no_other_host(signed_in, server):
    page, asked = signed_in(server), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/api/docs")
    page.get_by_text("/api/rescue/estimate").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/api/rescue/estimate") as answered:
        page.get_by_role("button", name="Execute").click()
    assert answered.value.json()["kind"] == "other"
    assert all(url.startswith((server.url, "data:")) for url in asked)


def test_a_pasted_link_signs_in_and_signing_out_reaches_the_other_tabs(page, server):
    page.goto(server.url)
    expect(page.get_by_text("turnleaf open")).to_be_visible()
    page.get_by_label("Token").fill(f"{server.url}/login?token={server.token}")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    other = page.context.new_page()
    other.goto(f"{server.url}/embed/")
    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.get_by_role("link", name="Signed out")).to_be_visible()
