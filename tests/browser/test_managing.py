"""Finding, importing, exporting and deleting sessions, and never acting on the wrong one."""

import shlex
import subprocess
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.test_pages import live, meter
from tests.logs.writers import Claude
from tests.rig import Agent


def test_list_is_filtered_by_project_and_days_are_the_calendars(server, signed_in):
    agents = [Agent(server), Agent(server)]
    for agent in agents:
        agent.headers["x-turnleaf-project"] = f"/home/me/{agent.session}"
        agent.ask("Start.", "Yes.")
    page = live(signed_in(server, timezone_id="UTC"))
    page.get_by_label("Project").select_option(f"/home/me/{agents[0].session}")
    expect(page.locator("[data-session]")).to_have_count(1)
    expect(page.locator(".day")).to_have_text("Today")

    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=1)
    page.clock.set_fixed_time(midnight + timedelta(days=2))  # less than 48 hours later
    page.reload()
    expect(page.locator(".when")).to_have_text("2 days ago")
    page.get_by_label("Active on").fill("2020-01-01")
    expect(page.locator("#sessions")).to_contain_text("No session matches")


def test_session_is_exported_deleted_and_brought_back_among_many_uploads(server, signed_in, tmp_path):
    agent = Agent(server)
    agent.work("Bring me back.", 500)
    page = live(signed_in(server, f"/sessions/{agent.session}/"))
    page.get_by_text("More", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as JSON Lines").click()
    assert download.value.suggested_filename == "bring-me-back.jsonl"
    page.get_by_text("More", exact=True).click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("h1")).to_have_text("Sessions")
    assert not agent.state()["ok"]

    strays = [{"name": f"{n}.txt", "mimeType": "text/plain", "buffer": b"milk"} for n in range(110)]
    export = {"name": "export.jsonl", "mimeType": "text/plain", "buffer": download.value.path().read_bytes()}
    page.get_by_role("button", name="Import logs").click()
    page.locator("input[type=file]").set_input_files([*strays, export])
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("output")).to_have_text("111 / 111", timeout=120_000)
    expect(page.locator("#receipts .ok")).to_contain_text("Bring me back.")
    expect(meter(page, agent)).to_contain_text("Bring me back.")


def test_empty_list_imports_this_machines_logs_and_connect_stays(start_server, signed_in):
    server = start_server()
    Claude().work("one").save(server.folder / ".claude/projects/shop")
    page = live(signed_in(server))
    page.get_by_role("button", name="Import 1 log from this machine").click()
    expect(page.locator("output")).to_have_text("1 / 1")
    page.get_by_role("button", name="Close").click()
    expect(page.locator("[data-session]")).to_have_count(1)

    agent = Agent(server, window=32_000)
    agent.ask("Start.", "Yes.")
    page.get_by_role("link", name="Connect").click()
    expect(page.locator("#sizes div", has_text=agent.model.name)).to_contain_text("32,000")
    *turnleaf, _run, _agent = shlex.split(page.locator("#run-pi").text_content())
    bare = {"PATH": "/usr/bin:/bin", "HOME": str(server.folder)}
    if url := server.env.get("TURNLEAF_DATABASE_URL"):  # it may hold a password, so no page shows it
        bare["TURNLEAF_DATABASE_URL"] = url
    assert agent.session in subprocess.check_output(["env", *turnleaf, "export", agent.session], env=bare, text=True)


def test_rows_hold_their_order_under_the_pointer_the_focus_and_a_receipt(server, signed_in):
    older, newer = Agent(server), Agent(server)
    for agent in (older, newer):
        agent.headers["x-turnleaf-project"] = f"/{older.session}"
        agent.work("Start.", 9000, 9000)
    page = live(signed_in(server, f"/?project=/{older.session}"))
    first = page.locator("[data-session]").first
    first.locator("turnleaf-button").hover()
    older.work("Go on.", 56_000 - older.state()["usedTokens"])
    expect(meter(page, older)).to_have_attribute("data-band", "grace")
    expect(page.locator("#held")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(meter(page, newer).locator(".bubble")).to_contain_text("Window #2 opened")
    assert (older.state()["windowNo"], newer.state()["windowNo"]) == (1, 2)

    page.mouse.move(0, 0)
    older.post("rollover")
    expect(meter(page, older)).to_contain_text("#2")
    expect(meter(page, newer).locator(".bubble")).to_be_visible()
    first.get_by_role("link").first.focus()
    page.keyboard.press("Escape")
    older.post("undo")
    expect(meter(page, older)).to_contain_text("#3")
    expect(first).to_have_attribute("data-session", newer.session)
    page.get_by_label("Filter").focus()
    expect(first).to_have_attribute("data-session", older.session)

    first.hover()
    page.keyboard.insert_text(newer.session)  # a filter is obeyed, wherever the pointer rests
    expect(page.locator("[data-session]")).to_have_count(1)


def test_undo_confirmed_after_another_rollover_is_previewed_again(server, signed_in):
    agent = Agent(server)
    agent.work("Start.", 9000, 9000)
    agent.post("rollover")
    page = signed_in(server, f"/sessions/{agent.session}/")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("Window #3 would open with all that #1 held")
    agent.work("Go on.", 9000, 9000)
    agent.post("rollover")

    dialog.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("Window #4 would open with all that #2 held")
    assert agent.state()["windowNo"] == 3
    dialog.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("Window #4 opened")
