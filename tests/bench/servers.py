"""The three things that an agent is pointed at, each in a process of its own. Linux's /proc says what they use."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from tests.bench.history import VOCABULARY
from tests.bench.provider import REPLIES
from tests.rig import fetch, free_port, until
from tests.rig.server import TURNLEAF

ROOT = Path(__file__).parents[2]
LITELLM = ROOT / ".tools" / "litellm" / "bin" / "litellm"
LITELLM_DOWNLOADS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
KEY = "sk-dummy-key-for-the-benchmark"
VOCABULARY_FILE = "tiktoken/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # tiktoken names it by its address's hash
NO_LIMIT = 100_000_000  # a window that no history fills, so that all of each goes upstream


@dataclass
class Running:
    port: int
    route: str  # a base path, which may have {reply} in it
    pid: int
    ready_seconds: float

    def api(self, method, path, **query):
        url = f"http://127.0.0.1:{self.port}/api{path}?{urlencode(query)}"
        response = fetch(method, url, headers={"authorization": f"Bearer {KEY}"})
        assert response.status == 200, response.text
        return response.json

    def megabytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def cpu_seconds(self):
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def settle(self, seconds=3):
        """Wait until it has had next to nothing to do for that long."""
        before = -1
        while (now := self.cpu_seconds()) - before > 0.03 * seconds:
            before = now
            time.sleep(seconds)


@contextmanager
def provider():
    port = free_port()
    with _running([sys.executable, "-m", "tests.bench.provider", port], {}, port, "/", "/{reply}") as running:
        yield running


@contextmanager
def data_folder():
    with tempfile.TemporaryDirectory(prefix="turnleaf-bench-") as folder:
        (Path(folder) / VOCABULARY_FILE).parent.mkdir()
        shutil.copy(VOCABULARY, Path(folder) / VOCABULARY_FILE)
        yield Path(folder)


def table_bytes(home, table):
    with closing(sqlite3.connect(home / "turnleaf.sqlite3")) as database:
        return database.execute("SELECT sum(pgsize) FROM dbstat WHERE name = ?", [table]).fetchone()[0]


@contextmanager
def turnleaf(upstream, home, window=NO_LIMIT):
    (home / "config.toml").write_text(f'[windows]\n"*" = {window}\n')
    port = free_port()
    command = [TURNLEAF, "serve", "--no-open", "--port", port, "--upstream", f"bench=http://127.0.0.1:{upstream.port}"]
    env = {"TURNLEAF_HOME": home, "TURNLEAF_TOKEN": KEY, "TURNLEAF_OFFLINE": "1"}
    with _running(command, env, port, "/healthz", "/to/bench/{reply}") as running:
        assert until(lambda: running.api("GET", "/engine")["tokenizer"] == "cl100k_base")
        yield running
        assert not (fault := running.api("GET", "/engine")["lastFault"]), fault  # a step that fails open is quick


@contextmanager
def litellm(upstream):
    """Its plainest set-up: one worker, no database, no callbacks."""

    def model(reply):
        settings = {"model": "openai/bench", "api_base": f"http://127.0.0.1:{upstream.port}/{reply}", "api_key": KEY}
        if reply == "messages":
            settings["model"] = "anthropic/bench"
        return {"model_name": reply, "litellm_params": settings}

    port, env = free_port(), {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_DOWNLOADS}
    env |= {"LITELLM_MASTER_KEY": KEY, "LITELLM_MODE": "PRODUCTION", "HF_HUB_OFFLINE": "1"}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump(
            {"model_list": list(map(model, [*REPLIES, "messages"])), "litellm_settings": {"telemetry": False}}, config
        )
        config.flush()
        command = [LITELLM, "--host", "127.0.0.1", "--port", port, "--config", config.name]
        with _running(command, env, port, "/health/liveliness", "") as running:
            yield running


@contextmanager
def _running(command, env, port, probe, route):
    def answers():
        assert process.poll() is None, f"{command[0]} ended:\n{Path(log.name).read_text()[-3000:]}"
        with suppress(ConnectionError):
            return fetch("GET", f"http://127.0.0.1:{port}{probe}")

    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("wb") as log:
        env, began = env | {"HOME": home, "PYTHONPATH": ROOT}, time.monotonic()
        with subprocess.Popen(list(map(str, command)), env=env, cwd=home, stdout=log, stderr=log) as process:
            try:
                until(answers, 300)
                yield Running(port, route, process.pid, time.monotonic() - began)
            finally:
                process.terminate()
