"""Runs `turnleaf demo`. As a program, it remakes the README's screenshot: `make screenshot`."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.rig.server import TURNLEAF
from tests.rig.web import PATIENCE, fetch, free_port, until

WIDTH = 1280
PICTURE_TOKENS = 70_000  # how far the fourth window has filled when the picture is taken


@dataclass
class Demo:
    url: str
    token: str
    folder: Path  # its home, and where it makes its scratch folder

    def state(self, session):
        """Empty until the server listens and has seen the session."""
        with contextlib.suppress(ConnectionError):
            return fetch("GET", f"{self.url}/api/state?sessionId={session}", None, None).json
        return {}


@contextlib.contextmanager
def running_demo():
    with tempfile.TemporaryDirectory() as folder:
        port, token = free_port(), uuid.uuid4().hex
        env = {"HOME": folder, "TMPDIR": folder, "TURNLEAF_TOKEN": token, "TURNLEAF_OFFLINE": "1"}
        command = [TURNLEAF, "demo", "--port", str(port), "--no-open"]
        with subprocess.Popen(command, env=env | {"PATH": os.environ["PATH"]}, stdout=subprocess.DEVNULL) as process:
            try:
                demo = Demo(f"http://127.0.0.1:{port}", token, Path(folder))
                until(lambda: demo.state("demo").get("ok"), 2 * PATIENCE)
                yield demo
            finally:
                process.terminate()
        assert not list(demo.folder.glob("turnleaf-demo-*")), "the scratch folder was left behind"


def take_picture(path):
    with running_demo() as demo, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": WIDTH, "height": 760}, device_scale_factor=2, reduced_motion="reduce"
        )
        page.goto(f"{demo.url}/login?token={demo.token}&next=/sessions/demo/")
        page.locator("#w4").wait_for(timeout=170_000)
        until(lambda: demo.state("demo")["usedTokens"] > PICTURE_TOKENS, PATIENCE)
        details = page.locator("#details").bounding_box()  # the picture ends above them
        page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": details["y"]})


if __name__ == "__main__":
    take_picture(sys.argv[1])
