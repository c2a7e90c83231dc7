"""Many sessions, long sessions and long notes. Times are the server's own CPU time."""

import json
import time

from tests.bench import servers
from tests.bench.agent import Agent
from tests.bench.figures import Row, amount, fresh, under
from tests.bench.history import take
from tests.bench.provider import APPEND_CHARS

CROWD, CROWD_TOKENS = 50, 1_850_000  # about 8 MB each
LONG_STEPS = 20_000
APPENDS = 600


def crowd(provider, steps):
    history = take(steps, CROWD_TOKENS)

    def cpu_a_step(agents, rounds):
        for agent in agents * 2:  # the second step is the one that moves a session to the large tier of the cache
            agent.reconnect().step("ok")
        turnleaf.settle()
        return (
            _cpu(turnleaf, lambda: [agent.reconnect().step("ok") for agent in agents * rounds]) / rounds / len(agents)
        )

    with fresh(provider, 200_000) as turnleaf:
        alone = cpu_a_step([Agent(turnleaf, history)], CROWD)
        among = cpu_a_step([Agent(turnleaf, history) for _ in range(CROWD)], 2)
        shown = f"{amount(among, 'ms')}, ×{among / alone:.1f} of one alone, in {amount(turnleaf.megabytes(), 'MB')}"
        yield Row(f"A step among {CROWD} agents with 8 MB histories", shown, "×1.5", among <= 1.5 * alone)


def long_session(provider, steps):
    history = [next(steps) for _ in range(LONG_STEPS)]
    history = [step._replace(output=step.output[:200], arguments=_shortened(step.arguments)) for step in history]
    with servers.data_folder() as home:
        with servers.turnleaf(provider, home, 200_000) as turnleaf:
            agent = Agent(turnleaf, history)
            for _ in range(100):
                agent.step(next(steps).output[:2000])
            turnleaf.settle()
            path = f"/sessions/{agent.session}/rollover"
            planning = _cpu(turnleaf, lambda: [turnleaf.api("POST", path, preview=True) for _ in range(5)]) / 5
        with servers.turnleaf(provider, home, 200_000) as turnleaf:
            turnleaf.settle()
            first = _cpu(turnleaf, lambda: agent.reconnect(turnleaf).step("ok"))
        with servers.turnleaf(provider, home, 200_000) as turnleaf:
            at_once = agent.reconnect(turnleaf).step("ok")
    yield under(f"Planning a rollover at {LONG_STEPS:,} steps", planning, 300, "ms")
    yield under("Its first step after a restart", first / 1000, 1, "s")
    yield under("The same, sent the moment that the server is ready", at_once / 1000, 1, "s")


def no_id(provider, steps):
    def cpu_a_step():
        agent = Agent(turnleaf, take(steps, 5_000), named=False)
        agent.step("ok")
        turnleaf.settle()
        return _cpu(turnleaf, lambda: [agent.reconnect().step("ok") for _ in range(100)]) / 100

    with fresh(provider) as turnleaf:
        times = []
        for more in (50, 4_950):
            for _ in range(more):
                Agent(turnleaf, named=False).step("ok")
            times.append(cpu_a_step())
    shown = " → ".join(amount(each, "ms") for each in times)
    yield Row("A step with no id, at 50 → 5,000 sessions", shown, "flat: within 20%", times[1] <= 1.2 * times[0])


def notes(provider, steps):
    with servers.data_folder() as home:
        with servers.turnleaf(provider, home) as turnleaf:
            agent = Agent(turnleaf)
            for _ in range(APPENDS):
                agent.step("ok", "note")
        stored = servers.table_bytes(home, "engine_note")
    written = APPENDS * APPEND_CHARS
    shown = f"{stored / 1000:,.0f} kB stored for {written / 1000:.0f} kB"
    yield Row(f"{APPENDS} appends to one note", shown, "as the note grows: under twice", stored < 2 * written)


def _shortened(arguments):
    return json.dumps({name: str(value)[:200] for name, value in json.loads(arguments).items()})


def _cpu(server, work):
    """The milliseconds of CPU time that a server spends on some work."""
    before = server.cpu_seconds()
    work()
    time.sleep(0.05)  # for a save that was left for later
    return (server.cpu_seconds() - before) * 1000
