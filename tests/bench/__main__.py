"""`make bench`: prints the table that docs/performance.md holds."""

import argparse
import gc
import os
import platform
import sys
from pathlib import Path

from engine.agents.logs import LogError
from tests.bench import figures, history, plugin, scale, search, servers, start

PARTS = figures.PARTS | search.PARTS | start.PARTS
PARTS |= {part.__name__: part for part in (scale.crowd, scale.long_session, scale.no_id, scale.notes, plugin.plugin)}
VERDICTS = {True: ": met", False: ": **missed**", None: ""}


def main():
    parser = argparse.ArgumentParser("make bench ARGS=", description="Measure Turnleaf, beside LiteLLM if installed.")
    parser.add_argument("--log", type=Path, help="an agent's log, in place of the generated history")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmark reads /proc, so it needs Linux")
    try:
        sources = [history.logged(options.log) if options.log else history.generated() for _ in options.only]
    except (LogError, OSError) as problem:
        parser.error(str(problem))

    gc.disable()  # a pause of the agent's own would count against the server
    print(machine(), f"History: {options.log.name if options.log else 'generated'}.\n")
    print("| Figure | Turnleaf | LiteLLM | Direct | Target |\n|---|---|---|---|---|", flush=True)
    with servers.provider() as provider:
        for name, steps in zip(options.only, sources, strict=True):
            for row in PARTS[name](provider, steps):
                target = row.target + VERDICTS[row.met]
                print(f"| {row.figure} | {row.turnleaf} | {row.litellm} | {row.direct} | {target} |", flush=True)


def machine():
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    installed = [path.stem.partition("-")[2] for path in servers.LITELLM.parents[1].glob("lib/*/*/litellm-*.dist-info")]
    litellm = f"LiteLLM {installed[0]}" if installed else "no LiteLLM (`make litellm` installs it)"
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    hardware = f"{cores} cores of {processor or platform.machine()}, load {load:.1f} at the start"
    return f"{hardware}.\nLinux, Python {platform.python_version()}, {litellm}."


main()
