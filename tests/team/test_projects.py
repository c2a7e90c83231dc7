"""Projects where several users share a server."""

from tests.projects.test_naming import agent_in, project
from tests.rig import call


def test_a_members_folder_is_not_looked_up_on_the_servers_disk(server, member, tmp_path):
    (tmp_path / ".git").mkdir()
    (here := tmp_path / "here").mkdir()
    assert project(agent_in(server, here)) == str(tmp_path)
    assert project(agent_in(member, here)) == str(here)
    assert member.api("GET", "/sessions", project=str(tmp_path))["count"] == 0


def test_two_servers_share_a_projects_notes_and_recall(team):
    with team(2) as (one, other):
        earlier = agent_in(one, "/srv/shop")
        earlier.ask("Which queue?", call("ctx_notes", op="append", scope="project", text="Use -j1."), "It is NATS.")
        today = agent_in(other, "/srv/shop")
        assert "It is NATS." in today.use("ctx_history", op="search", scope="project", query="queue")
        assert "Use -j1." in today.model.last.text and not one.faults() + other.faults()
