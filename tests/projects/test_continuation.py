"""A new session goes on from another of its project."""

import subprocess
from urllib.parse import quote

import pytest

from tests.projects.test_naming import agent_in
from tests.rig import ANCHOR, Agent, Provider, Server, fail, filler
from tests.team.members import Member

DECISION = "We chose NATS for the queue, because Kafka needs a JVM."


def yesterday(server, folder, name=""):
    agent = agent_in(server, folder, "messages")
    if name:
        agent.session = agent.headers["x-session-id"] = name
    agent.work("Port the mailer to the job queue.", f"{filler('one', 900)}\nticket is OTTER-4471\n{filler('two', 900)}")
    agent.ask("Which queue? Never use Redis.", DECISION)
    return agent


def test_the_latest_session_briefs_the_model_and_is_in_reach(server, protocol, shop):
    yesterday(server, shop).ask("Also, an older wish.", "Noted.")
    earlier = yesterday(server, shop)
    earlier.ask("/turnleaf pin Prices are in pence.")
    agent_in(server, shop).ask("/turnleaf")
    today = agent_in(server, shop, protocol)
    receipt = today.ask("/turnleaf continue").text
    assert receipt.startswith("✅ Going on from “Port the mailer") and not today.model.seen

    today.ask("Go on.", "Going.")
    briefing, request = today.model.last.texts("user")[0], today.model.last.text
    assert briefing.startswith(f"{ANCHOR}2 opened") and f'session="{earlier.session}"' in briefing
    assert all(text in briefing for text in ("Port the mailer", "Never use Redis.", DECISION))
    assert request.count("Prices are in pence.") == 1 and "older wish" not in request and "OTTER" not in request
    assert "OTTER-4471" in today.use("ctx_history", op="search", query="OTTER ticket")
    assert not today.model.cache_breaks
    assert server.run("verify", today.session[:13]).returncode == 0


def test_the_briefing_outlasts_a_rewind_and_later_windows_until_it_is_undone(server, shop):
    yesterday(server, shop)
    today = agent_in(server, shop)
    today.ask("/turnleaf continue")
    today.history.clear()
    today.ask("Add retries.", "Adding.")
    assert DECISION in today.model.last.text
    for _ in range(2):
        today.work("More.", 6000, 100)
        assert today.post("rollover")["ok"]
    today.ask("Go on.", "Going.")
    assert "Never use Redis." in today.model.last.text
    assert "already left its first window" in today.ask("/turnleaf continue").text

    other = agent_in(server, shop)
    other.ask("/turnleaf continue")
    assert other.ask("/turnleaf undo").text.startswith("✅")
    other.ask("Hello.", "Hello.")
    assert ANCHOR not in other.model.last.text


def test_an_id_may_be_given_by_its_unique_start(server, shop):
    name = shop.removeprefix("/srv/")
    for ending in ("-mailer", "-mailing"):
        yesterday(server, shop, name + ending).ask(f"This is{ending}.", "Noted.")
    today = agent_in(server, shop)
    assert f"'{name}-mailer'" in (refusal := today.ask(f"/turnleaf continue {name}-mail").text) and refusal[0] == "❌"
    assert f"{name}-mailer" in today.ask(f"/turnleaf continue {name}-maile").text
    assert "Several sessions start with" in server.run("export", f"{name}-mail").stderr
    assert "This is-mailing." in server.run("export", f"{name}-maili").stdout


def test_the_header_hands_over_once_and_only_to_a_new_main_session(server, shop):
    earlier = yesterday(server, shop)
    today, child, resumed = (agent_in(server, shop) for _ in range(3))
    resumed.ask("Hello.", "Hello.")
    child.headers["x-parent-session-id"] = today.session
    for agent in (today, child, resumed):
        agent.headers["x-turnleaf-from"] = quote(earlier.session)
    today.hear("Go on!")
    today.send(fail(429, "Slow down."))
    today.history.clear()
    for agent in (today, child, resumed):
        agent.work("Go on.", 10)
    assert [DECISION in agent.model.last.text for agent in (today, child, resumed)] == [True, False, False]
    assert today.state()["windowNo"] == 2


@pytest.mark.parametrize("stranger", ["another project", "no project", "another user"])
def test_nothing_crosses_an_edge_by_command_or_header(server, shop, stranger):
    earlier = yesterday(server, shop)
    agent = Member(server).agent() if stranger == "another user" else Agent(server)
    folders = {"another project": f"{shop}-blog", "no project": "/", "another user": shop}
    agent.headers |= {"x-turnleaf-project": folders[stranger], "x-turnleaf-from": earlier.session}
    assert all(agent.ask(f"/turnleaf continue {name}").text[0] == "❌" for name in ("", earlier.session))
    agent.ask("Go on.", "Going.")
    assert "mailer" not in agent.model.last.text


def test_the_setting_switches_it_off(shop):
    with Provider() as provider, Server(provider, "[memory]\nprojects = false\n") as server:
        yesterday(server, shop)
        assert "memory.projects = false" in agent_in(server, shop).ask("/turnleaf continue").text


def test_undo_takes_back_the_pins_and_the_archive_and_keeps_ones_own_pins(server, shop):
    yesterday(server, shop).ask("/turnleaf pin Drop the old tables.")
    today = agent_in(server, shop)
    for command in ("pin Use tabs.", "continue", "pin Be brief.", "undo"):
        assert today.ask(f"/turnleaf {command}").text.startswith("✅")
    today.use("ctx_history", op="search", query="ticket")
    seen = today.model.last.text
    assert "1. Use tabs.\n2. Be brief." in seen and "old tables" not in seen and "OTTER" not in seen


def git(folder, *arguments):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "--initial-branch=main", "shop")
    git(tmp_path / "shop", "commit", "--allow-empty", "-m", str(tmp_path))
    return tmp_path / "shop"


def test_it_goes_on_from_this_worktree_and_lists_the_others(server, repository, tmp_path):
    for name in ("mailer", "fresh"):
        git(repository, "worktree", "add", "-b", f"fix-{name}", tmp_path / name)
    mine, other = yesterday(server, tmp_path / "mailer"), yesterday(server, repository)
    receipt = agent_in(server, tmp_path / "mailer").ask("/turnleaf continue").text
    assert mine.session in receipt and f"{tmp_path / 'mailer'} · fix-mailer" in receipt
    unclear = agent_in(server, tmp_path / "fresh").ask("/turnleaf continue").text
    assert unclear.startswith("❌") and mine.session in unclear and other.session in unclear


def test_a_renamed_repository_keeps_its_memory_and_a_second_clone_has_its_own(server, repository, tmp_path):
    yesterday(server, repository).use("ctx_notes", op="write", scope="project", text="Run tests with -j1.")
    git(tmp_path, "clone", "shop", "copy")
    assert "no note" in agent_in(server, tmp_path / "copy").use("ctx_notes", op="read", scope="project")
    today = agent_in(server, repository.rename(tmp_path / "store"))
    assert "NATS" in today.use("ctx_history", op="search", scope="project", query="queue")
    assert "-j1" in today.model.last.text
