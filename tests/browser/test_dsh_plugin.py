"""The plugin in the real dsh web UI."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.rig import ANCHOR, Rules, filler, until
from tests.rig.web import PATIENCE

# dsh's wheel cannot resolve one of its own packages, of which the web UI needs a single class.
MISSING_PACKAGE = """
require("node:module").registerHooks({
  resolve: (name, context, next) => name === "@deepseek-ai/dsh-host-directory-picker"
    ? { url: "data:text/javascript,export class DirectoryPickerError extends Error {}", shortCircuit: true }
    : next(name, context),
});
"""


@contextmanager
def dsh_web(server, home):
    """The sign-in link of a dsh that has the plugin and runs through the server."""
    (home / "missing.cjs").write_text(MISSING_PACKAGE)
    (home / "cordis.patch.yml").write_text(f"- id: workspace-controller\n  config:\n    documentsDirectory: {home}\n")
    env = server.env | {
        "HOME": str(home),
        "DSH_HOME": str(home),
        "DSH_TELEMETRY_DISABLED": "1",
        "DEEPSEEK_API_KEY": "dummy",
        "DEEPSEEK_BASE_URL": server.base_url,
        "NODE_OPTIONS": f"--require {home / 'missing.cjs'}",
    }
    programs, log = Path(sys.executable).parent, home / "log"
    subprocess.run([programs / "turnleaf", "plugin", "install"], env=env, check=True)
    command = [programs / "dsh", "web", "--no-open", "--port", "0"]
    with log.open("w") as output, subprocess.Popen(command, env=env, cwd=home, stdout=output, stderr=output) as dsh:
        try:
            yield until(lambda: re.search(r"dsh web: (\S+)\n", log.read_text()))[1]
        finally:
            dsh.terminate()
            dsh.wait(PATIENCE)


def test_the_button_and_the_commands_work_with_a_draft_in_the_box(page, server, provider, tmp_path):
    replies = {"Show the log.": filler("EARLY", 3000), "Thanks.": "Welcome.", "half a thought": "Go on."}

    def answer(seen):
        asked = [text for text in seen.texts("user") if text in replies]
        return replies[asked[-1]] if seen.tools and asked else "A title"

    model = provider.model("deepseek-flash", rules=Rules(wants_reasoning=True), window=1_000_000, otherwise=answer)
    page.add_init_script("Object.defineProperty(navigator, 'onLine', {value: true})")  # false with loopback alone
    with dsh_web(server, tmp_path) as link:
        page.goto(link)
        page.get_by_role("button", name="Continue").click()
        box, button = page.locator("[contenteditable=true]"), page.locator("turnleaf-button button")

        def send(text, shown):
            box.fill(text)
            page.get_by_role("button", name="Send message").click()
            expect(page.get_by_text(shown).first).to_be_visible()

        send("Show the log.", "EARLY 0:")
        send("Thanks.", "Welcome.")
        expect(button).to_have_attribute("title", re.compile("Window #1 ·"))
        assert (button.bounding_box()["width"], button.bounding_box()["height"]) == (26, 26)

        box.fill("half a thought")
        button.click()
        expect(page.get_by_text("✅ Window #2 opens").first).to_be_visible()
        expect(page.get_by_text("Context compacted").first).to_be_visible()
        expect(box).to_have_text("half a thought")
        expect(box).to_be_focused()

        send("half a thought", "Go on.")
        assert ANCHOR in model.last.text
        assert "/smart-compact" not in model.last.text

        session = page.locator("turnleaf-button").get_attribute("session")
        for typed, method in (("/rescue status", "GET"), ("/rescue", "POST")):
            receipt = server.api(method, f"/sessions/{session}/rescue", preview="true")["receipt"]
            send(typed, receipt.splitlines()[0])
        send("/turnleaf pin Use tabs.", "Pinned")
