import re

from playwright.sync_api import expect

from tests.rig import Agent

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def meter(page, agent):
    return page.locator(f'[data-session="{agent.session}"]')


def live(page):
    expect(page.locator("#link")).to_have_attribute("data-state", "up")
    return page


def test_new_session_and_band_change_are_pushed(server, signed_in):
    agent = Agent(server)
    listing = live(signed_in(server, f"/?q={agent.session}"))
    agent.work("Start.", 500)
    expect(meter(listing, agent)).to_have_attribute("data-band", "quiet")
    page = live(signed_in(server, f"/sessions/{agent.session}/"))

    agent.work("Go on.", 56_000 - agent.state()["usedTokens"])
    for tab in (listing, page):
        expect(meter(tab, agent)).to_have_attribute("data-band", "grace")
        expect(meter(tab, agent).locator(".badge")).to_have_text("grace")


def test_refresh_keeps_open_folds_and_drafts(server, signed_in):
    agent = Agent(server)
    agent.work("Start.", "the first output")
    page = live(signed_in(server, f"/sessions/{agent.session}/"))
    page.locator(".event summary", has_text="make step").click()
    page.get_by_role("button", name="Write a note").click()
    page.get_by_role("textbox", name="Text").fill("Half a thought")

    agent.ask("A later request.", "Yes.")
    expect(page.locator("#events")).to_contain_text("A later request.")
    expect(page.locator(".event pre", has_text="the first output")).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notes")).to_contain_text("Half a thought")
    assert "Half a thought" in agent.use("ctx_notes", op="read")


def test_page_is_right_again_after_a_restart(start_server, signed_in):
    server = start_server()
    agent = Agent(server)
    agent.work("Start.", 9000, 9000)
    page = live(signed_in(server, f"/sessions/{agent.session}/"))
    server.kill()
    expect(page.locator("#link")).to_have_attribute("data-state", "down")
    server.start()
    assert agent.post("rollover")["ok"]
    expect(page.locator("#w2")).to_be_visible()
    agent.ask("After the restart.", "Yes.")
    expect(page.locator("#events")).to_contain_text("After the restart.")


def test_preview_rollover_drop_and_undo(server, signed_in):
    agent = Agent(server)
    agent.work("Start.", 9000, 9000)
    page = signed_in(server, f"/sessions/{agent.session}/")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Preview rollover").click()
    expect(dialog).to_contain_text("Context window #2 opened")
    assert agent.state()["windowNo"] == 1
    dialog.get_by_role("button", name="Roll over").click()
    expect(dialog).to_contain_text("✅ Window #2 opened")
    dialog.get_by_role("button", name="Close").click()

    page.locator("#drop2 circle").click()
    expect(page.locator("#w2 pre")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    dialog.get_by_role("button", name="Undo").click()
    expect(page.locator("#w3")).to_contain_text("undo")


def test_markup_in_a_title_and_an_id_stays_text(server, signed_in):
    agent = Agent(server)
    agent.headers["x-session-id"] = agent.session = f"{agent.session}/../{MARKUP}?#"
    agent.ask(MARKUP, "Yes.")
    page = signed_in(server)
    page.get_by_label("Filter").fill(agent.model.name)
    expect(page.locator("[data-session]")).to_have_count(1)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_note_edited_in_the_admin_is_what_the_model_reads(server, signed_in):
    agent = Agent(server)
    agent.use("ctx_notes", op="write", text="Use spaces.")
    page = signed_in(server, f"/admin/engine/note/?q={agent.session}")
    page.locator("#result_list").get_by_role("link", name="notes").click()
    page.get_by_role("textbox", name="Text").fill("Use tabs.\nAlways.")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#result_list")).to_contain_text("Use tabs.")
    assert "Use tabs.\nAlways." in agent.use("ctx_notes", op="read")


def test_every_page_fits_a_phone_in_chinese_under_the_policy(server, signed_in):
    """The fixture fails the test on any violation of the policy."""
    agent = Agent(server, window=16_000, told=False)
    agent.preload("x" * 300, 9000, 9000, 9000).ask("Go on.", "Yes.")
    page = signed_in(server, locale="zh-CN", viewport={"width": 360, "height": 740})
    for path in ("/", f"/sessions/{agent.session}/", "/search/?q=step", "/connect/", "/engine/", "/embed/", "/missing"):
        assert "default-src 'self'" in page.goto(path).headers["content-security-policy"]
        expect(page.locator(".top nav")).to_contain_text(re.compile("会话"))
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, path
    for path, mark in (("/admin/engine/note/add/", ".select2"), ("/api/docs", ".opblock")):
        page.goto(path)
        expect(page.locator(mark).first).to_be_visible()


def test_rescue_shows_its_error_steps_and_what_the_model_still_sees(server, signed_in):
    agent = Agent(server, window=16_000, told=False)
    agent.preload("Start.", 6000, 6000, 6000).ask("Go on.", "Yes.")
    page = signed_in(server, f"/sessions/{agent.session}/")
    expect(page.locator("#rescues pre")).to_contain_text("16000")
    expect(page.locator("#rescues .taken")).to_contain_text("Replace old tool outputs")
    expect(page.locator(".drop.rescued")).to_have_count(1)
    expect(page.locator("#e3")).to_have_class(re.compile("shortened"))
    page.locator("#rescues").get_by_role("button", name="Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("Nothing undone")  # it would be stuck again

    page.goto("/engine/")
    limit = page.locator("#limits li", has_text=agent.model.name)
    limit.get_by_role("button", name="Reset").click()
    expect(limit).to_have_count(0)


def test_uploaded_log_is_imported_and_a_pasted_error_classified(server, signed_in, tmp_path):
    agent = Agent(server)
    agent.work("Bring me back.", 20_000)
    (tmp_path / "log.jsonl").write_text(server.run("export", agent.session, "--format", "jsonl").stdout)
    assert server.run("forget", agent.session, "--yes").returncode == 0
    page = signed_in(server, f"/?q={agent.session}")
    page.get_by_role("button", name="Import logs").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "log.jsonl")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(meter(page, agent)).to_contain_text("Bring me back.")

    page.goto("/engine/")
    page.get_by_label("The provider's error").fill("prompt is too long: 213462 tokens > 200000 maximum")
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("form .notice")).to_contain_text("Window: 200,000 tokens")
