"""The data folder of every released version opens whole, and its sessions go on. Never remake one of them."""

import gzip
import json
import shutil
from copy import copy
from importlib.metadata import version

import pytest
from django.core.management import call_command

from tests.install.specimen import DUMMY_KEY, FOLDERS, contents
from tests.rig import Agent, Rules, Server


@pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)
def test_a_released_folder_opens_whole_and_goes_on(provider, folder):
    server = Server(provider, env={"TURNLEAF_DATABASE_URL": ""})
    shutil.copytree(folder, server.home, dirs_exist_ok=True)
    with server:
        verified = server.run("verify")
        assert (verified.returncode, verified.stderr) == (0, "")
        colleague = copy(server)
        colleague.token, colleague.base_url = DUMMY_KEY, f"{server.url}/to/{DUMMY_KEY}/rig"
        for old in json.loads(gzip.decompress((folder / "sessions.json.gz").read_bytes())):
            user, before = colleague if old["keyed"] else server, old["contents"]
            assert contents(user, old["session"]) == before
            agent = resumed(user, old)
            agent.ask("And now?", "Done.")
            assert before["windows"][-1][-1] in agent.model.last.text
            assert agent.archived()[len(before["events"]) :] == ["And now?", "Done."]
            assert "OTTER-4417" in agent.use("ctx_history", op="search", query="which invoice is overdue?")
            assert "It is the rounding." in agent.use("ctx_notes", op="read")
            assert not agent.model.invalid


def resumed(user, old):
    agent = Agent(user, old["protocol"])
    agent.session = agent.headers["x-session-id"] = old["session"]
    rules = Rules(binds_thinking=True, no_user_after_tool=True)
    agent.history, agent.model = old["history"], user.provider.model(old["model"], rules=rules, window=8_000)
    return agent


def test_this_version_has_left_a_folder():
    assert (FOLDERS / version("turnleaf")).exists(), "Run `python -m tests.install.specimen`."


def test_the_migrations_are_up_with_the_models(db):
    call_command("makemigrations", check=True, dry_run=True)
