"""A key's life, as the owner and a colleague see it."""

from types import SimpleNamespace

from playwright.sync_api import expect

from tests.browser.test_composer import composer, send
from tests.rig import Agent


def test_a_key_is_issued_used_in_the_composer_and_revoked(signed_in, server):
    owner, model = signed_in(server), Agent(server).model
    owner.get_by_role("link", name="Keys").click()
    owner.get_by_role("link", name="Add key").last.click()
    owner.get_by_label("User").fill("newcomer")
    owner.get_by_role("button", name="Issue a key").click()
    key = owner.locator("#key").inner_text()

    colleague = composer(signed_in, SimpleNamespace(url=server.url, token=key), model)
    colleague.get_by_label("Your Turnleaf key").fill(key)
    send(colleague, model, "Whose is this?", "Yours.")
    colleague.get_by_role("link", name="Sessions").click()
    expect(colleague.locator("[data-session]")).to_contain_text("Whose is this?")
    expect(colleague.get_by_role("link", name="Keys")).to_have_count(0)

    owner.get_by_role("link", name="All keys").click()
    owner.get_by_role("row").filter(has_text="newcomer").get_by_role("checkbox").check()
    owner.get_by_label("Action:").select_option("revoke")
    owner.get_by_role("button", name="Go").click()
    expect(owner.get_by_text("Revoked. The sign-ins")).to_be_visible()
    expect(colleague.get_by_role("link", name="Signed out")).to_be_visible()
    colleague.reload()
    expect(colleague.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_reload_issues_no_second_key_and_a_names_case_makes_no_second_user(signed_in, server):
    owner, keys = signed_in(server), []
    for name in ("Édith", "édith"):
        owner.goto("/admin/engine/key/add/")
        owner.get_by_label("User").fill(name)
        owner.get_by_role("button", name="Issue a key").click()
        keys.append(owner.locator("#key").inner_text())
        expect(owner.get_by_role("alert")).to_contain_text("works on this machine alone")
        owner.reload()
        expect(owner.get_by_text("issued its key already")).to_contain_text(keys[-1][:10])
    owner.get_by_role("link", name="All keys").click()
    rows = owner.get_by_role("row").filter(has_text="dith")
    expect(rows).to_contain_text([key[:10] for key in reversed(keys)])
    expect(rows.filter(has=owner.get_by_text("Édith", exact=True))).to_have_count(2)
    expect(rows).to_have_count(2)
