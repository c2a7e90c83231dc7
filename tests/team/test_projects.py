"""Projects where several users share a server."""

from tests.projects.test_naming import agent_in, project


def test_a_members_folder_is_not_looked_up_on_the_servers_disk(server, member, tmp_path):
    (tmp_path / ".git").mkdir()
    (here := tmp_path / "here").mkdir()
    assert project(agent_in(server, here)) == str(tmp_path)
    assert project(agent_in(member, here)) == str(here)
    assert member.api("GET", "/sessions", project=str(tmp_path))["count"] == 0
