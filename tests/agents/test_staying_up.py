"""The server that Turnleaf starts by itself: it comes back after a crash, and ends when it is told to."""

import json
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.agents.background import Background
from tests.rig import Agent, fetch, stall, until
from tests.rig.server import TURNLEAF


@pytest.fixture
def background(provider):
    with Background(provider) as server:
        yield server


def has_ended(*pids):
    states = (subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False) for pid in pids)
    return all(state.stdout.strip()[:1] in (b"", b"Z") for state in states)


def test_a_killed_server_comes_back_on_its_port_and_no_request_is_refused_meanwhile(background):
    assert background.opened.stdout.strip() == f"{background.url}/login?token={background.token}"
    agent = Agent(background)
    agent.ask("Hello.", "Hi.")
    os.kill(killed := background.pid, signal.SIGKILL)
    assert agent.ask("Still there?", "Yes.").text == "Yes."
    assert background.pid != killed and agent.archived() == ["Hello.", "Hi.", "Still there?", "Yes."]

    pids = background.pids
    assert background.run("stop").stdout == "Turnleaf has stopped.\n"
    until(lambda: has_ended(*pids))
    with pytest.raises(ConnectionError):
        fetch("GET", f"{background.url}/healthz")
    assert background.run("stop").stdout == "Turnleaf is not running.\n"


def test_a_plain_kill_ends_it_for_good(background):
    pids = background.pids
    os.kill(background.pid, signal.SIGTERM)
    until(lambda: has_ended(*pids))
    assert background.pids == pids


def test_stop_lets_a_reply_finish_and_frees_the_port_meanwhile(background):
    agent, go_on = Agent(background).hear("Hello."), threading.Event()
    with agent.sending(["Wait. ", stall(go_on), "There."]) as response:
        stopping = subprocess.Popen([TURNLEAF, "stop"], env=background.env, stdout=subprocess.DEVNULL)
        until(lambda: is_free(background.port))
        go_on.set()
        assert response.read().endswith(b"data: [DONE]\n\n")
    assert stopping.wait(60) == 0


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def test_a_server_that_can_no_longer_start_is_given_up_with_its_reason(background):
    pids = background.pids
    (background.home / "config.toml").write_text("[rollover")
    os.kill(background.pid, signal.SIGKILL)
    until(lambda: has_ended(*pids))
    assert "must be TOML" in (background.home / "server.log").read_text()


def test_stop_spares_a_stranger_that_has_the_dead_servers_process_id(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        for name in ("server.json", "supervisor.pid"):
            address = {"url": "http://127.0.0.1:1", "pid": stranger.pid, "version": "0.1.0"}
            Path(tmp_path, name).write_text(json.dumps(address if name == "server.json" else stranger.pid))
        said = subprocess.check_output([TURNLEAF, "stop"], env={"TURNLEAF_HOME": str(tmp_path)}, text=True)
        assert "not running" in said and stranger.poll() is None


def test_a_second_serve_points_to_the_first(server):
    second = server.run("serve", "--no-open")
    assert second.returncode == 0 and f"{server.url}/login?token=" in second.stdout
    flagged = server.run("serve", "--no-open", "--port", server.port, "--upstream", "mine=http://127.0.0.1:1")
    assert flagged.returncode == 1 and "turnleaf stop" in flagged.stderr
