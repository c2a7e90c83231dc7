"""Each real agent names its project, in its own words too, and starts with what the project knows."""

import json

import pytest

from tests.projects.test_naming import agent_in
from tests.rig import call


@pytest.mark.parametrize("kind", ["claude", "codex", "dsh", "opencode", "pi"])
def test_a_new_session_has_its_projects_notes_and_recalls_an_earlier_one(real, kind, server, tmp_path):
    agent = real(kind)
    earlier = agent_in(agent.server, agent.folder)
    earlier.ask("Which queue?", call("ctx_notes", op="write", scope="project", text="Test with -j1."), "It is NATS.")
    agent.ask("Add-retries", call("ctx_history", op="search", scope="project", query="which queue?"), "Done.")
    assert "Test with -j1." in agent.steps[0].text and "It is NATS." in agent.steps[-1].result
    assert not agent.cache_breaks

    # Without the launcher's word, as in an export of an earlier release, its environment text tells the same.
    rows = [
        json.loads(line) for line in agent.server.run("export", agent.session, "--format=jsonl").stdout.splitlines()
    ]
    assert rows[1].pop("project") == str(agent.folder)
    (export := tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert server.run("import", export).returncode == 0
    assert [item["id"] for item in server.api("GET", "/sessions", project=agent.folder)["items"]] == [agent.session]
