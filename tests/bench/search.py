"""The measurements of search: one long session, a whole project, and the first search after a huge result."""

import asyncio
import random
import re
import time
from statistics import median

from mcp import Client, StdioServerParameters

from tests.bench import servers
from tests.bench.agent import Agent
from tests.bench.figures import MILLION, fresh, timed, under
from tests.bench.history import Step, take
from tests.rig.server import TURNLEAF

PROJECT = "/srv/bench"


def project_search(provider, steps, sessions=500, tokens=50 * MILLION):
    queries = []
    with servers.data_folder() as home, servers.turnleaf(provider, home) as turnleaf:
        for _ in range(sessions):
            history = take(steps, tokens // sessions)
            queries += queries_from(history, 1)
            Agent(turnleaf, history, headers={"x-turnleaf-project": PROJECT}).step("ok")
        turnleaf.settle()
        times = sorted(asyncio.run(_through_the_tool(home, random.Random(0).choices(queries, k=100))))
    figure = f"Recall across {sessions} sessions of {tokens / MILLION:g}M tokens in all"
    yield under(f"{figure}, median", median(times), 100, "ms")
    yield under("The same, 95th percentile", times[len(times) * 95 // 100], 100, "ms")


async def _through_the_tool(home, queries):
    """Time `ctx_history` as `turnleaf mcp` serves it, which is the gateway's code with no model in the way."""
    env = {"TURNLEAF_HOME": str(home), "TURNLEAF_OFFLINE": "1"}
    times = []
    async with Client(StdioServerParameters(command=str(TURNLEAF), args=["mcp", "--project", PROJECT], env=env)) as mcp:
        for query in queries:
            began = time.perf_counter()
            text = (await mcp.call_tool("ctx_history", {"op": "search", "query": query})).content[0].text
            times.append((time.perf_counter() - began) * 1000)
            assert text.startswith("[session ") and "not yet indexed" not in text, text
    return times


def huge_result(provider, steps, chars=50 * MILLION):
    outputs = []
    while chars > 0:
        outputs.append(next(steps).output)
        chars -= len(outputs[-1])
    output = "".join(outputs) + "\nThe ledger hit a deadlock.\n"
    with fresh(provider) as turnleaf:
        (agent := Agent(turnleaf, [Step("Show the log.", "I will.", "bash", '{"command": "cat log"}', output)])).step(
            "ok"
        )
        path = f"/sessions/{agent.session}/search"
        milliseconds, found = timed(turnleaf.api, "GET", path, q="why did the ledger deadlock?")
    assert any("ledger hit a deadlock" in hit["snippet"] for hit in found["items"]), found
    yield under(f"The first search after a result of {len(output) / MILLION:.0f} MB", milliseconds / 1000, 2, "s")


def queries_from(history, number):
    """Make queries of one to four words that occur together in a tool's output."""
    dice = random.Random(0)
    passages = (re.findall(r"\b[a-z]{3,}\b", step.output) for step in dice.choices(history, k=20 * number))
    return [" ".join(dice.sample(words, dice.randint(1, 4))) for words in passages if len(words) > 20][:number]


PARTS = {part.__name__: part for part in (project_search, huge_result)}
