"""The button in a stock Firefox, which Playwright cannot drive. WebDriver BiDi is spoken to it directly."""

import json
import re
import shutil
import subprocess
from itertools import count

import pytest
from websockets.sync.client import connect

from tests.browser.test_button import busy
from tests.browser.test_button_hosts import element, page_with, script
from tests.rig import Agent, until
from tests.rig.web import PATIENCE
from tests.team.conftest import need

ROOT = "document.querySelector('turnleaf-button').shadowRoot"
ESCAPE = "\ue00c"


class Tab:
    def __init__(self, socket):
        self.socket, self.numbers = socket, count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(PATIENCE))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")
        until(lambda: "Window #" in (self.value(f"{ROOT}?.querySelector('button').title") or ""))

    def value(self, expression):
        wrapped = f"JSON.stringify(({expression}) ?? null)"
        done = self.send("script.evaluate", expression=wrapped, target={"context": self.context}, awaitPromise=False)
        return json.loads(done["result"]["value"])

    def box(self, part):
        return self.value(f"{ROOT}.querySelector('{part}').getBoundingClientRect()")

    def shown(self):
        return self.value(f"{ROOT}.querySelector(':popover-open')?.textContent") or ""

    def click(self):
        box = self.box("button")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        self._act("pointer", move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def press(self, key):
        self._act("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def _act(self, kind, *actions):
        self.send(
            "input.performActions", context=self.context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )


@pytest.fixture(scope="module")
def tab(tmp_path_factory, provider):
    need(firefox := shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    home = tmp_path_factory.mktemp("firefox")
    # The scripted provider is no proxy, so whatever Firefox sends to the internet ends there.
    env = {"HOME": home, "PATH": "/usr/bin:/bin", "http_proxy": provider.url, "https_proxy": provider.url}
    command, log = [firefox, "--headless", "--profile", home, "--remote-debugging-port", "0"], home / "log"
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            address = until(lambda: re.search(r"BiDi listening on (\S+)\n", log.read_text()))[1]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


@pytest.mark.parametrize("style", ["zoom: 1.5", "direction: rtl"])
def test_as_a_module_in_a_dialog_it_rolls_over_and_keeps_its_escape(tab, server, style):
    dialog = f"<dialog><input>{element(server, busy(server).session)}</dialog>"
    opening = "<script>document.querySelector('dialog').showModal()</script>"
    tab.open(page_with(server, f'<html style="{style}">' + script(server, 'type="module"') + dialog + opening))
    tab.click()
    until(lambda: "✅ Window #2 opened" in tab.shown())
    until(lambda: 0 < tab.box("button")["top"] - tab.box(".bubble")["bottom"] < 12)
    assert tab.box(".bubble")["left"] < tab.box("button")["left"] < tab.box(".bubble")["right"]
    tab.press(ESCAPE)
    assert not tab.shown() and tab.value("document.querySelector('dialog').open")


def test_a_grey_button_gives_its_reason(tab, server):
    (agent := Agent(server)).ask("Hello.")
    tab.open(page_with(server, script(server, "async") + element(server, agent.session)))
    assert (tab.box("button")["width"], tab.box("button")["height"]) == (26, 26)
    tab.click()
    assert "Too little to archive" in until(tab.shown)
