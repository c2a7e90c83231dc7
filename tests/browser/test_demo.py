from playwright.sync_api import expect

from tests.demo import running_demo
from tests.rig.web import PATIENCE


def test_demo_rescues_rolls_over_and_answers_the_composer(signed_in):
    with running_demo() as demo:
        page = signed_in(demo, "/sessions/demo-stuck/")
        expect(page.locator("#about")).to_contain_text("stand-in")
        expect(page.locator("#rescues")).to_contain_text("maximum context length")
        expect(page.locator("#rescues .taken")).to_have_count(1)
        expect(page.locator("#gauge")).to_contain_text("stated by the provider")

        page.goto("/embed/")
        page.locator("#draft").fill("Hello?")
        page.locator("#send").click()
        expect(page.locator("#log")).to_contain_text("no real model")

        page.goto("/sessions/demo/")
        expect(page.locator("#w2")).to_contain_text("automatic rollover", timeout=PATIENCE * 3000)
        expect(page.locator("#notes")).to_contain_text("Done, tests green")
        expect(page.locator("#session")).to_contain_text("$")
