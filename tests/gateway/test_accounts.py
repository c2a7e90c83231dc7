"""Only the account that runs Turnleaf is its owner."""

import json
import os
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from engine.gateway import accounts
from tests.rig import Agent
from tests.team.members import Member

as_root = pytest.mark.skipif(os.geteuid() != 0 and not os.environ.get("CI"), reason="Only root can be another account.")
NOBODY = 65534
LOOKUPS = [accounts.by_netlink, accounts.by_proc, accounts.by_lsof]


def post_as_nobody(agent):
    command = ["curl", "-s", "--noproxy", "*", "-w", "\n%{http_code}", "--json", json.dumps(agent.body), agent.url]
    return subprocess.run(command, user=NOBODY, cwd="/", capture_output=True, text=True, check=True).stdout


@as_root
def test_another_account_needs_a_key_and_is_told_how_to_get_one(server):
    stranger, member = Agent(server).hear("Hello."), Member(server).agent().hear("Hello.")
    assert (answer := post_as_nobody(stranger)).endswith("401") and "Ask its owner for a key" in answer
    assert not stranger.model.seen
    member.model.will("Hi.")
    assert post_as_nobody(member).endswith("200")


@pytest.mark.parametrize("lookup", LOOKUPS)
def test_each_lookup_finds_an_open_socket_and_not_a_closed_one(lookup):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(address := listener.getsockname())
        accepted, peer = listener.accept()
        with accepted:
            assert lookup(peer, address) == os.geteuid()
            client.close()
            assert lookup(peer, address) is None


@as_root
@pytest.mark.parametrize("lookup", LOOKUPS)
def test_each_lookup_names_the_clients_account_and_not_the_servers(lookup):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        command = ["curl", "-s", "--noproxy", "*", f"http://127.0.0.1:{address[1]}"]
        with subprocess.Popen(command, user=NOBODY, cwd="/"):
            accepted, peer = listener.accept()
            with accepted:
                assert lookup(peer, address) == NOBODY


def test_the_browser_gets_a_link_that_works_once(server, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\nprintf %s "$1" > {tmp_path}/link\n')
    browser.chmod(0o755)
    turnleaf = server.process.args[0]
    subprocess.run([turnleaf, "open"], env=server.env | {"BROWSER": str(browser)}, capture_output=True, check=True)
    link = urlsplit((tmp_path / "link").read_text())
    assert server.token not in link.query
    assert [server.fetch("GET", f"/login?{link.query}").status for _ in range(2)] == [302, 403]
