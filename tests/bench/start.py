"""How long a person waits for a command."""

import os
import subprocess
from statistics import median

from tests.agents.real import PROGRAMS
from tests.bench import servers
from tests.bench.agent import Agent
from tests.bench.figures import Row, amount, timed, under
from tests.rig.server import TURNLEAF

RUNS, SESSIONS = 5, 10


def commands(provider, steps):
    def seconds(*arguments):
        return timed(subprocess.run, [TURNLEAF, *arguments], env=env, check=True, capture_output=True)[0] / 1000

    def row(command, state=""):
        return under(f"`turnleaf {command}`{state}", median(seconds(command) for _ in range(RUNS)), 0.5, "s")

    with servers.data_folder() as home:
        env = {"HOME": home, "TURNLEAF_HOME": home, "TURNLEAF_TOKEN": servers.KEY, "TURNLEAF_OFFLINE": "1"}
        env["PATH"] = os.pathsep.join(map(str, PROGRAMS))
        with servers.turnleaf(provider, home) as turnleaf:
            for _ in range(SESSIONS):
                Agent(turnleaf).step(next(steps).output)
            turnleaf.settle(1)
            yield from (row(command) for command in ("--help", "status", "doctor"))
        yield from (row(command, ", with no server") for command in ("status", "doctor"))
        try:
            yield Row("`turnleaf start`, as a plugin runs it", amount(seconds("start"), "s"))
        finally:
            seconds("stop")


PARTS = {"commands": commands}
