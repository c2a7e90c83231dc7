"""The budget field, and the cost on the pages."""

from playwright.sync_api import expect

from tests.rig import Agent


def test_the_budget_field_moves_the_meter_and_the_list(server, signed_in):
    agent = Agent(server, window=200_000)
    agent.work("Build.", 9_000)
    page = signed_in(server, f"/sessions/{agent.session}/")
    for size, receipt in (("lots", "such as 120k"), ("20k", "Budget: 20,000 tokens")):
        page.get_by_label("Budget", exact=True).fill(size)
        page.keyboard.press("Enter")
        expect(page.locator("#dialog")).to_contain_text(receipt)
        page.get_by_role("button", name="Close").click()
    expect(page.locator("#gauge")).to_contain_text("20k is the budget. The model takes 200k")
    expect(page.locator("#gauge")).to_contain_text("forced 18.5k")
    page.goto(f"/?q={agent.session}")
    expect(page.locator(f'[data-session="{agent.session}"]')).to_contain_text("/ 20k")
