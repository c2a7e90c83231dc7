"""The installed program, run in a folder whose own Python files bear the names of its packages."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.utils import canonicalize_name

from tests.install.conftest import ROOT
from tests.rig import Agent, Server, fetch, free_port, until
from tests.rig.server import fresh_database
from tests.rig.web import PATIENCE
from tests.team.members import browser, button_socket, heard

STRAYS = ("config.py", "engine.py", "dashboard.py", "socket.py")
PLACES = {"config": "", "dashboard": "", "engine": "", "static": "turnleaf_assets/", "templates": "turnleaf_assets/"}


@pytest.fixture
def installed(provider, monkeypatch):
    """`installed(program)` gives a server that has not started yet."""
    made = []

    def installed(program, *, env=None, args=()):
        monkeypatch.setattr("tests.rig.server.TURNLEAF", str(program))
        made.append(server := Server(provider, env=env, args=args))
        for name in STRAYS:
            (server.folder / name).write_text(f"raise SystemExit('The stray {name} was imported.')")
        return server

    yield installed
    for server in made:
        server.__exit__()


def assert_whole(server):
    agent = Agent(server)
    agent.work("Fix the export.", 4000, "invoice OTTER-4417 is overdue", 4000, 100)
    with button_socket(server, server.token, agent.session) as button:
        assert heard(button)["state"]["archivable"]
        assert agent.post("rollover")["ok"]
        until(lambda: heard(button)["state"]["windowNo"] == 2)
    assert "OTTER-4417" in agent.use("ctx_history", op="search", query="overdue invoice")
    chinese = browser(server, server.token) | {"accept-language": "zh-CN"}
    paths = ["/", f"/sessions/{agent.session}/", "/engine/", "/embed/", "/admin/engine/note/", "/api/docs", "/metrics"]
    pages = [server.fetch("GET", path, headers=chinese) for path in paths]
    assert [page.status for page in pages] == [200] * len(paths)
    assert "会话" in pages[0].text
    for path in {path for page in pages for path in re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text)}:
        assert (path, server.fetch("GET", path).status) == (path, 200)
    assert "turnleaf-button" in server.fetch("GET", "/widget.js").text


def test_the_wheel_holds_the_product_and_nothing_else(repository, wheel):
    files = [path.relative_to(repository) for path in repository.rglob("*") if path.is_file()]
    product = {f"{PLACES[path.parts[0]]}{path.as_posix()}" for path in files if path.parts[0] in PLACES}
    with ZipFile(wheel) as packed:
        assert {name for name in packed.namelist() if ".dist-info/" not in name} == product


def test_every_installed_package_is_pinned_by_its_version_alone():
    pins = [re.fullmatch(r"([\w.-]+)==[\w.]+", line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    assert all(pins)
    unpinned = {canonicalize_name(package.name) for package in distributions()} - {
        canonicalize_name(p[1]) for p in pins
    }
    assert unpinned <= {"turnleaf", "pip", "setuptools"}


def test_from_a_git_url_the_server_is_whole(installed, from_git):
    server = installed(from_git)
    server.start()
    assert_whole(server)


def test_from_the_wheel_several_workers_are_whole(installed, from_wheel, postgres, redis):
    with fresh_database(postgres.url) as url:
        stores = {"TURNLEAF_DATABASE_URL": url, "TURNLEAF_REDIS_URL": redis.url}
        with installed(from_wheel, env=stores, args=["--workers", "2"]) as server:
            assert_whole(server)


@pytest.mark.parametrize("store", ["DATABASE_URL=postgresql://127.0.0.1/team", "REDIS_URL=redis://127.0.0.1"])
def test_without_the_team_extra_a_shared_store_says_what_to_install(installed, from_git, store):
    variable, url = f"TURNLEAF_{store}".split("=")
    ran = installed(from_git, env={variable: url}).run("status")
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert f"{variable} needs the `team` extra" in ran.stderr


def test_the_dsh_plugin_installs(installed, from_git):
    server = installed(from_git)
    assert server.run("plugin", "install").returncode == 0
    folder = server.folder / ".dsh/turnleaf-dsh"
    assert (folder / "client.js").read_bytes() == (ROOT / "static/plugins/dsh/client.js").read_bytes()
    assert from_git.parents[1].as_uri() in (folder / "index.js").read_text()


def test_the_demo_plays(installed, from_git):
    place, port = installed(from_git), free_port()

    def is_playing():
        with suppress(ConnectionError):
            return fetch("GET", f"http://127.0.0.1:{port}/api/state?sessionId=demo").json["ok"]

    with subprocess.Popen(
        [from_git, "demo", "--no-open", "--port", str(port)], cwd=place.folder, env=place.env
    ) as demo:
        try:
            until(lambda: demo.poll() is not None or is_playing(), 2 * PATIENCE)
            assert demo.poll() is None
        finally:
            demo.terminate()


def test_run_starts_a_server_and_hands_the_agent_its_plugin(installed, from_git, tmp_path):
    place, stand_in = installed(from_git), tmp_path / "pi"
    stand_in.write_text('#!/bin/sh\necho "$2"\n')
    stand_in.chmod(0o755)
    place.env["PATH"] = str(tmp_path)
    try:
        ran = place.run("run", "pi")
        assert ran.returncode == 0, ran.stderr
        extension = Path(ran.stdout.strip())
        assert extension.is_file()
        assert extension.is_relative_to(from_git.parents[1])
    finally:
        with suppress(FileNotFoundError):
            os.kill(json.loads((place.home / "server.json").read_text())["pid"], signal.SIGTERM)
