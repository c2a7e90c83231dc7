"""The measurements. Each takes the provider and a source of steps, and gives rows of the table."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import NamedTuple

from tests.bench import servers
from tests.bench.agent import CLAUDE, Agent, ClaudeLike
from tests.bench.history import take
from tests.bench.provider import CHUNKS

TIMED_STEPS = 40
PAUSE_SECONDS = 0.05  # between two timed requests, so that none pays for what another's server still does
MILLION = 1_000_000
ROUND_TRIPS = {100_000: 1.0, 400_000: 0.5}  # by tokens: how much of a JSON round trip of its body a step may add


class Row(NamedTuple):
    figure: str
    turnleaf: str
    target: str = ""
    met: bool | None = None
    litellm: str = ""
    direct: str = ""


def under(figure, value, limit, unit, **others):
    return Row(figure, amount(value, unit), f"under {limit:g} {unit}", value < limit, **others)


def amount(value, unit):
    return "" if value is None else f"{value:,.0f} {unit}" if value >= 20 else f"{value:#.2g}".rstrip(".") + f" {unit}"


@contextmanager
def fresh(provider, window=servers.NO_LIMIT):
    with servers.data_folder() as home, servers.turnleaf(provider, home, window) as turnleaf:
        yield turnleaf


def beside_litellm(provider, steps):
    with ExitStack() as stack:
        home = stack.enter_context(servers.data_folder())
        with servers.turnleaf(provider, home) as first:
            first_start = first.ready_seconds
        gateways = {"turnleaf": stack.enter_context(servers.turnleaf(provider, home))}
        gateways["turnleaf"].settle()
        if servers.LITELLM.exists():
            gateways["litellm"] = stack.enter_context(servers.litellm(provider))
            gateways["litellm"].settle()
        idle = {name: gateway.megabytes() for name, gateway in gateways.items()}
        for kind in (Agent, ClaudeLike) if CLAUDE.exists() else (Agent,):
            for tokens in ROUND_TRIPS:
                yield from _step_rows(kind, gateways | {"direct": provider}, steps, tokens)
        yield _chunk_row(provider, gateways)
        yield _compared("Ready, from start", {name: each.ready_seconds for name, each in gateways.items()}, 1.5, "s")
        yield under("Ready, on a new data folder", first_start, 2.5, "s")
        yield _compared("Idle memory", idle, 150, "MB")


def _compared(figure, values, limit, unit):
    return under(figure, values["turnleaf"], limit, unit, litellm=amount(values.get("litellm"), unit))


def _step_rows(kind, targets, steps, tokens):
    history, outputs = take(steps, tokens), [next(steps).output[:2000] for _ in range(TIMED_STEPS + 1)]
    agents = {name: kind(server, history) for name, server in targets.items()}
    for agent in agents.values():
        agent.step(outputs[0])
        agent.reconnect()
    targets["turnleaf"].settle(2)
    times, round_trips = {name: [] for name in agents}, []
    for output in outputs[1:]:
        round_trips.append(timed(lambda body: json.dumps(json.loads(body)), agents["direct"].body())[0])
        for name, agent in agents.items():
            times[name].append(agent.step(output))
            time.sleep(PAUSE_SECONDS)
    direct = median(times.pop("direct"))
    added = {name: median(each) - direct for name, each in times.items()}
    eighth = added["litellm"] / 8 if "litellm" in added else None
    protocol = "Messages" if kind is ClaudeLike else "Chat"
    yield Row(
        f"Added to a step at {tokens // 1000}k tokens, {protocol}",
        amount(added["turnleaf"], "ms"),
        "an eighth of LiteLLM's",
        eighth and added["turnleaf"] <= eighth,
        amount(added.get("litellm"), "ms"),
        amount(direct, "ms in all"),
    )
    ratio, limit = added["turnleaf"] / median(round_trips), ROUND_TRIPS[tokens]
    yield Row("The same, in JSON round trips of its body", f"×{ratio:.2f}", f"×{limit}", ratio <= limit)


def _chunk_row(provider, gateways):
    def burst(server):
        return median(Agent(server).time("burst")[0] for _ in range(5)) / CHUNKS

    direct = burst(provider)
    added = {name: burst(gateway) - direct for name, gateway in gateways.items()}
    return _compared("Added to a chunk, in a burst", added, 0.1, "ms")._replace(direct=amount(direct, "ms in all"))


def cold_history(provider, steps):
    with fresh(provider) as turnleaf, ThreadPoolExecutor() as pool:
        turnleaf.settle(1)
        worst = []
        for _ in range(3):
            newcomer = Agent(turnleaf, take(steps, MILLION))
            body, delays = newcomer.body(), pool.submit(Agent(turnleaf).delays)
            time.sleep(0.3)
            arriving = pool.submit(newcomer.time, "step", body)
            worst.append(max(delays.result()))
            while not arriving.done():
                worst.append(max(Agent(turnleaf).delays()))
            arriving.result()
            worst.append(max(Agent(turnleaf).delays()))  # while it is indexed
        yield under("Longest delay to a stream, from another's cold 1M tokens", max(worst), 50, "ms")


def growth(provider, steps):
    def measure(history):
        with fresh(provider) as turnleaf:
            turnleaf.settle(1)
            agent, idle = Agent(turnleaf, history), turnleaf.megabytes()
            cold = agent.step("ok") / 1000
            turnleaf.settle()
            warm = median(agent.step(next(steps).output[:2000]) for _ in range(15))
            return len(agent.body()) / 1e6, cold, warm, turnleaf.megabytes("VmHWM") - idle

    history = take(steps, MILLION)
    small, large = measure(history), measure(history + take(steps, 3 * MILLION))
    body = large[0] / small[0]
    names = (("body", "MB"), ("first request", "s"), ("later step", "ms"), ("peak memory above idle", "MB"))
    for (name, unit), one, four in zip(names, small, large, strict=True):
        verdict = () if name == "body" else ("as the body, within 10%", four / one <= 1.1 * body)
        yield Row(f"1M → 4M tokens: {name}", f"{amount(one, unit)} → {amount(four, unit)}, ×{four / one:.1f}", *verdict)


def long_run(provider, steps):
    """A hundred sessions of a hundred steps, five at a time, which roll over in a 32k window."""
    with servers.data_folder() as home, servers.turnleaf(provider, home, 32_000) as turnleaf:
        memory, text_bytes = [], 0
        for _ in range(20):
            agents = [Agent(turnleaf) for _ in range(5)]
            for agent in agents * 100:
                agent.step("\n".join(next(steps).texts))
            text_bytes += sum(agent.text_bytes for agent in agents)
            memory.append(turnleaf.megabytes())
        shown = " → ".join(f"{memory[i]:.0f}" for i in (1, 9, 19))
        flat = memory[19] < 1.05 * memory[9]
        yield Row("Memory after 1,000 → 5,000 → 10,000 steps", f"{shown} MB", "flat: the last two within 5%", flat)
        turnleaf.settle()
        size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
        shown = f"{size / 1e6:.1f} MB for {text_bytes / 1e6:.1f} MB of text"
        yield Row("Data folder after those steps", shown, "smaller than its text", size < text_bytes)


def rescue(provider, steps):
    with servers.data_folder() as home:
        with servers.turnleaf(provider, home) as turnleaf:
            (agent := Agent(turnleaf, take(steps, MILLION))).step("ok")
            turnleaf.settle()
        with servers.turnleaf(provider, home, 128_000) as turnleaf:
            turnleaf.settle(1)
            plans = [timed(turnleaf.api, "POST", f"/sessions/{agent.session}/rescue", preview=True) for _ in range(11)]
    assert all(outcome["ok"] for _, outcome in plans), plans[0]
    yield under("Planning a rescue of 1M tokens into 128k", median(each for each, _ in plans[1:]), 100, "ms")
    yield under("The same after a restart, read from disk", plans[0][0], 100, "ms")


def search(provider, steps):
    history, dice = take(steps, 10 * MILLION), random.Random(0)
    passages = (re.findall(r"\b[a-z]{3,}\b", step.output) for step in dice.choices(history, k=2000))
    queries = [" ".join(dice.sample(words, dice.randint(1, 4))) for words in passages if len(words) > 20][:100]
    with fresh(provider) as turnleaf:
        (agent := Agent(turnleaf, history)).step("ok")
        turnleaf.settle()
        found = [timed(turnleaf.api, "GET", f"/sessions/{agent.session}/search", q=query) for query in queries]
    assert sum(bool(hits["items"]) for _, hits in found) > 0.9 * len(found)
    times = sorted(milliseconds for milliseconds, _ in found)
    yield under("Word search of 10M tokens, median", median(times), 50, "ms")
    yield under("The same, 95th percentile", times[len(times) * 95 // 100], 50, "ms")


def timed(function, *args, **options):
    began = time.perf_counter()
    result = function(*args, **options)
    return (time.perf_counter() - began) * 1000, result


PARTS = {part.__name__: part for part in (beside_litellm, cold_history, growth, long_run, rescue, search)}
