"""Provider errors, mends and learned traits on the pages."""

from playwright.sync_api import expect

from tests.gateway.strict import enforce, images_in, mends_of, photo
from tests.rig import Agent, fail, say


def test_errors_and_mends_show_in_place_and_a_mend_can_be_undone(server, signed_in):
    agent = Agent(server).hear("Look.", photo()).recall(say("Seen."))
    enforce(agent, images_in, "This model does not support <b>image</b> inputs")
    agent.ask("Describe it.")
    agent.hear("Go on.")
    assert [agent.send(fail(429, "Slow down, please.")).status for _ in range(2)] == [429, 429]
    page = signed_in(server, f"/sessions/{agent.session}/")
    errors = page.locator("[id^=refusal] summary")
    expect(errors).to_contain_text(["does not support", "429 × 2"])
    expect(page.locator("[id^=refusal] b")).to_have_count(0)
    mend = page.locator("#mend1")
    expect(mend).to_contain_text("The model reads no images · seq 2 replaced by a pointer")
    mend.get_by_role("button").click()
    page.locator("#dialog .primary").click()
    expect(mend).to_contain_text("undone")
    assert mends_of(agent)[0]["undone"]


def test_the_engine_page_shows_a_learned_trait_and_resets_it(server, signed_in):
    agent = Agent(server)
    enforce(agent, lambda seen: "ctx_notes" in seen.tools)
    agent.ask("Hello.")
    row = signed_in(server, "/engine/").locator("#limits li", has_text=agent.model.name)
    expect(row).to_contain_text("refuses added tools")
    row.get_by_role("button").click()
    expect(row).to_have_count(0)
