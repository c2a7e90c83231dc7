"""`turnleaf mcp`, driven by the SDK's own client."""

import asyncio
import os
import re
import time

from mcp import Client, StdioServerParameters

from tests.logs.writers import Claude
from tests.projects.test_naming import agent_in
from tests.projects.test_recall import decide
from tests.rig.server import TURNLEAF


def converse(server, folder, talk):
    async def connected():
        command = StdioServerParameters(command=str(TURNLEAF), args=["mcp"], env=server.env, cwd=folder)
        async with Client(command) as client:

            async def use(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == fails, result
                return result.content[0].text

            await talk(client, use)

    asyncio.run(connected())


def test_a_client_recalls_its_folders_project_and_no_other(server, tmp_path):
    (tmp_path / ".git").mkdir(), (tmp_path / "src").mkdir()
    decide(server, tmp_path, "We chose NATS for the queue, because Kafka needs a JVM \ud83d.")
    other = decide(server, f"{tmp_path}-blog", "The queue is a plain table.")

    async def talk(client, use):
        assert [tool.name for tool in (await client.list_tools()).tools] == ["ctx_history", "ctx_notes"]
        found = await use("ctx_history", op="search", query="which queue")
        session, seq = re.search(r"session (\S+) .* seq (\d+) .*\nWe chose", found).groups()
        assert "plain table" not in found and session in await use("ctx_history", op="list")
        assert "needs a JVM" in await use("ctx_history", op="read", session=session, seq=seq)
        assert "no such session" in await use("ctx_history", fails=True, op="read", session=other.session, seq=seq)
        assert "Give the session" in await use("ctx_history", fails=True, op="read", seq=seq)
        assert "op must be" in await use("ctx_notes", fails=True)
        await use("ctx_notes", op="append", text="Written from an editor.")

    converse(server, tmp_path / "src", talk)
    today = agent_in(server, tmp_path)
    today.ask("Hello.", "Hi.")
    assert "Written from an editor." in today.model.last.text


def test_the_projects_new_logs_are_taken_in_but_no_other_and_no_forgotten_one(server, tmp_path):
    def logged(folder, text, age):
        log = Claude(cwd=str(folder)).ask("Which queue?").reply(text)
        path = log.save(server.folder / ".claude/projects" / log.session)
        os.utime(path, (time.time() - age,) * 2)
        return log, path

    logged(tmp_path, "The queue is NATS.", 86_400)
    logged(f"{tmp_path}-blog", "The queue is a table.", 86_400)
    secret, path = logged(tmp_path, "The queue is a secret.", 86_400)
    server.run("import", path)
    assert server.run("forget", "--yes", secret.session).returncode == 0
    running, path = logged(tmp_path, "The queue drains slowly.", 0)
    running.ask("And?").reply("Half a reply on the queue.").save(path.parent)

    async def talk(_, use):
        found = await use("ctx_history", op="search", query="queue")
        assert "NATS" in found and "slowly" in found
        assert not re.search("table|secret|Half", found)

    converse(server, tmp_path, talk)


def test_a_home_folder_has_nothing_to_recall_and_says_why(server):
    async def talk(_, use):
        assert "no project" in await use("ctx_history", fails=True, op="search", query="Hello")

    converse(server, server.folder, talk)
