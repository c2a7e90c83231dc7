"""`turnleaf mcp`, driven by the SDK's own client."""

import asyncio
import re

from mcp import Client, StdioServerParameters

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


def test_a_home_folder_has_nothing_to_recall_and_says_why(server):
    async def talk(_, use):
        assert "no project" in await use("ctx_history", fails=True, op="search", query="Hello")

    converse(server, server.folder, talk)
