"""Which project a session belongs to."""

import subprocess
from importlib import import_module
from urllib.parse import quote

import pytest
from django.apps import apps

from engine.agents.folders import stated_folder
from engine.archive.models import Session
from engine.archive.projects import MAX_CHARS, project_name
from tests.archive.searched import Searched
from tests.rig import Agent


def agent_in(server, folder, protocol="chat", **options):
    agent = Agent(server, protocol, **options)
    agent.headers["x-turnleaf-project"] = quote(str(folder))
    return agent


def project(agent):
    agent.ask(f"Hello from {agent.session}.", "Hello.")
    return next(
        item["project"] for item in agent.server.api("GET", "/sessions")["items"] if item["id"] == agent.session
    )


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "the shop é"
    (root / "src").mkdir(parents=True)
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", tmp_path / "fix"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return root


def test_subfolders_and_worktrees_are_one_project(server, repository):
    agents = [agent_in(server, folder) for folder in (repository, repository / "src", repository.parent / "fix")]
    assert {project(agent) for agent in agents} == {str(repository)}
    listed = server.api("GET", "/sessions", project=f"{repository}/src/")
    assert {item["id"] for item in listed["items"]} == {agent.session for agent in agents}


def test_the_servers_home_is_no_project_and_its_dotfiles_join_none(server):
    (server.folder / ".git").mkdir(exist_ok=True)
    (scratch := server.folder / "scratch").mkdir()
    try:
        assert [project(agent_in(server, folder)) for folder in (server.folder, scratch)] == ["", str(scratch)]
    finally:
        (server.folder / ".git").rmdir()
    assert server.api("GET", "/sessions", project="/")["count"] == 0


def test_a_session_stays_in_its_project_and_its_sub_agents_share_it(server):
    agent, helper = agent_in(server, "/srv/first"), Agent(server)
    assert project(agent) == "/srv/first"
    agent.headers["x-turnleaf-project"], helper.headers["x-parent-session-id"] = "/srv/second", agent.session
    assert project(agent) == project(helper) == "/srv/first"


def test_the_agents_own_text_names_the_folder_and_a_persons_does_not(server):
    told, pasted = Agent(server), Agent(server)
    told.system += "\nCurrent working directory: /srv/told"
    pasted.hear("It prints:\nCurrent working directory: /srv/pasted")
    assert (project(told), project(pasted)) == ("/srv/told", "")


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        *((none, "") for none in ("", "/", "//", "~", ".", "/root", "/home/me/", "/Users/me", "/home/me/shop/..")),
        *((none, "") for none in ("C:\\", "c:\\Users\\me", "/mnt/c/Users/me")),
        ("/home/me/shop/", "/home/me/shop"),
        ("c:\\Users\\me\\shop\\", "C:/Users/me/shop"),
        ("/srv/a\0b", "/srv/ab"),
    ],
)
def test_spellings(folder, name):
    assert project_name(folder) == name == project_name(name)


def test_overlong_paths_stay_distinct():
    one, other = (project_name("/" + "a" * 900 + end) for end in "xy")
    assert one != other and len(one) <= MAX_CHARS


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        (
            "claude",
            "# Environment\nYou have been invoked in:\n - Primary working directory: /a b&c\r\n - Platform: linux",
        ),
        ("claude", "<env>\nWorking directory: /a b&c\n</env>"),
        ("codex", "<environment_context>\n  <cwd>/a b&amp;c</cwd>\n</environment_context>"),
        ("dsh", 'Current runtime context.\n\nCurrent working directory: "/a b&c".\n'),
        ("dsh", "Be brief.\n\nYour working directory is /a b&c."),
        ("opencode", "<env>\n  Working directory: /a b&c/src\n  Workspace root folder: /a b&c\n</env>"),
        ("opencode", "<env>\n  Working directory: /a b&c\n  Workspace root folder: /\n</env>"),
        ("pi", "Current working directory: /quoted\nCurrent date: today\nCurrent working directory: /a b&c"),
    ],
)
def test_each_agents_wording(agent, text):
    assert stated_folder(agent, ["Hello.", text]) == stated_folder("", [text]) == "/a b&c"


def test_the_migration_gives_stored_sessions_their_project(db, monkeypatch):
    told, helper, pasted = Searched("told"), Searched("helper"), Searched("pasted")
    told.ask(environment := "<environment_context>\n<cwd>/srv/old</cwd></environment_context>", tag="standing")
    pasted.ask(environment)
    Session.objects.filter(name="helper").update(parent_name="told")
    monkeypatch.setattr(Session, "readings", Session.usage_records, raising=False)  # its name at that migration
    import_module("engine.migrations.0004_fill_projects").fill(apps, None)
    assert [Session.objects.get(pk=each.id).project for each in (told, helper, pasted)] == ["/srv/old", "/srv/old", ""]
