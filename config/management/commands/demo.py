import asyncio
import signal
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from aiohttp import web
from django.core.management import CommandError, CommandParser

from config.address import announced
from config.background import free_port
from config.cli import USERS_ENVIRONMENT
from config.management.base import TurnleafCommand
from config.supervisor import TURNLEAF
from dashboard.demo import agent, script, stand_in

UPSTREAM = "demo"
SHARED_STORAGE = ("TURNLEAF_DATABASE_URL", "TURNLEAF_REDIS_URL")
CONFIG = f"""\
[windows]
{script.MODEL} = {script.WINDOWS[script.MODEL]}

[prices]
"{script.MODEL}*" = {{ input = 3, output = 15, cache_read = 0.3 }}
"""


class Command(TurnleafCommand):
    help = "Watch a scripted session roll over, in a scratch folder and with no key."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument("--port", type=int, help="the port to listen on (default: the usual one, if it is free)")
        parser.add_argument("--no-open", action="store_true", help="do not open the dashboard in a browser")

    def handle(self, *args: Any, host: str, port: int | None, no_open: bool, **options: Any) -> None:
        port = free_port() if port is None else port
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for a job in the background
        for ending in signal.Signals:
            if ending.name in ("SIGTERM", "SIGHUP"):  # as Ctrl-C does, these must leave no scratch folder
                signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
        with TemporaryDirectory(prefix="turnleaf-demo-") as home, socket.create_server(("127.0.0.1", 0)) as listener:
            Path(home, "config.toml").write_text(CONFIG)
            upstream = f"{UPSTREAM}=http://127.0.0.1:{listener.getsockname()[1]}"
            flags = ["--host", host, "--port", str(port), "--upstream", upstream, *(["--no-open"] if no_open else [])]
            environment = {name: value for name, value in USERS_ENVIRONMENT.items() if name not in SHARED_STORAGE}
            self.stdout.write("This is a demo. Its model is a scripted stand-in, and its data goes when you stop it.")
            self.stdout.flush()
            with subprocess.Popen([*TURNLEAF, "serve", *flags], env=environment | {"TURNLEAF_HOME": home}) as server:
                try:
                    asyncio.run(_play(server, Path(home), listener))
                except KeyboardInterrupt:
                    return
                except aiohttp.ClientError as failure:
                    raise CommandError(f"The demo's agent could not go on: {failure}") from None
                finally:
                    server.terminate()
        sys.exit(server.returncode)


async def _play(server: "subprocess.Popen[bytes]", home: Path, listener: socket.socket) -> None:
    """Serve the stand-in model and play the demo, for as long as the server runs."""
    runner = web.AppRunner(stand_in.application(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        if url := await _address(server, home):
            route = f"{url}/to/{UPSTREAM}/v1/chat/completions"
            async with aiohttp.ClientSession() as client:
                await asyncio.gather(*(agent.work(play, client, route) for play in script.PLAYS))
        while server.poll() is None:
            await asyncio.sleep(1)
    finally:
        await runner.cleanup()


async def _address(server: "subprocess.Popen[bytes]", home: Path) -> str:
    """Where the server listens, or nothing if it could not start."""
    while server.poll() is None:
        if address := announced(home):
            return address.url
        await asyncio.sleep(0.1)
    return ""
