"""Calling Turnleaf's plugin API. Without the gateway, each call also delivers what is new in Codex's log."""

import codecs
import json
import os
import subprocess
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

# `turnleaf setup` leaves the variables in a file. Those of the environment may then be another agent's.
_file = Path(__file__).with_name("variables.json")
VARIABLES = json.loads(_file.read_bytes()) if _file.exists() else os.environ
HOME = Path(VARIABLES["TURNLEAF_HOME"])
CONNECT = json.loads(VARIABLES["TURNLEAF_CONNECT"])
GATEWAY = CONNECT["gateway"]
IS_OFF = os.environ.get("TURNLEAF_OFF") == "1"

SENDER = {"api": 1, "agent": "codex", "gateway": GATEWAY, "owns": [] if GATEWAY else ["tools", "reminders"]}
QUICK_SECONDS, SLOW_SECONDS, START_SECONDS = 2, 20, 20
SLICE_BYTES = 500_000


class NoServerError(Exception):
    """The server did not answer a call, or refused it. The message says why."""


def post(route: str, body: dict, seconds: float = QUICK_SECONDS) -> dict:
    team = VARIABLES.get("TURNLEAF_SERVER")
    try:
        url = team or json.loads((HOME / "server.json").read_bytes())["url"]
        token = VARIABLES.get("TURNLEAF_KEY", "")
        if not (token or team):
            token = os.environ.get("TURNLEAF_TOKEN") or (HOME / "token").read_text().strip()
        data = json.dumps(SENDER | body).encode()
        request = Request(f"{url}/api/plugin/{route}", data, {"content-type": "application/json"})
        request.add_unredirected_header("authorization", f"Bearer {token}")
        with build_opener(ProxyHandler(None if team else {})).open(request, timeout=seconds) as response:
            return json.load(response)
    except HTTPError as refusal:
        raise NoServerError(f"its server answered {refusal.code}") from None
    except (OSError, ValueError, HTTPException) as failure:
        raise NoServerError("its server does not answer") from failure


def hello() -> dict:
    """Ask for the tools and the briefing. The user's own server is started if it is down."""
    try:
        return post("hello", {})
    except NoServerError as error:
        cause = error.__cause__.reason if isinstance(error.__cause__, URLError) else error.__cause__
        if not (CONNECT["start"] and isinstance(cause, ConnectionRefusedError | FileNotFoundError)):
            raise
    try:
        environment = os.environ | {"TURNLEAF_HOME": str(HOME)}
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
        subprocess.run(CONNECT["start"], env=environment, timeout=START_SECONDS, check=True, **quiet)
    except (OSError, subprocess.SubprocessError):
        raise NoServerError("its server did not start") from None
    return post("hello", {})


class Thread:
    """One of Codex's threads, which is a session to Turnleaf."""

    def __init__(self, name: str, folder: str, model: str | None, log: str | None = None) -> None:
        self.log = None if GATEWAY else _log_of(name, log)
        self.envelope = {
            "session": name,
            "folder": folder,
            "project": VARIABLES.get("TURNLEAF_PROJECT"),
            "model": model,
            "provider": VARIABLES.get("TURNLEAF_PROVIDER"),
            "budget": VARIABLES.get("TURNLEAF_BUDGET"),
            "continues": VARIABLES.get("TURNLEAF_FROM"),
        }

    def ask(self, route: str, seconds: float = QUICK_SECONDS, **keys: object) -> dict:
        """Make a call, after as many slices of the log as the server lacks."""
        if not self.log:
            return post(route, self.envelope | keys, seconds)
        nothing = {"from": 0, "to": 0, "text": "", "id": self.log.name, "more": True}
        answer = post("sync", self.envelope | {"log": nothing})
        if not answer["cursor"]:
            seconds = SLOW_SECONDS  # it has the whole log to take in
        while (part := self._slice(self.log, answer["cursor"]))["more"]:
            answer = post("sync", self.envelope | {"log": part}, seconds)
        answer = post(route, self.envelope | keys | {"log": part}, seconds)
        if answer["behind"]:
            raise NoServerError("its server has just started again")
        return answer

    @staticmethod
    def _slice(log: Path, start: int) -> dict:
        with log.open("rb") as file:
            file.seek(start)
            data = file.read(SLICE_BYTES)
        text, size = codecs.utf_8_decode(data, "replace", False)  # half a character waits for the next slice
        return {"from": start, "to": start + size, "text": text, "id": log.name, "more": len(data) == SLICE_BYTES}


def _log_of(thread: str, named: str | None) -> Path | None:
    """Find a thread's log. A tool call names none, and a sub-agent's hook may name its parent's."""
    if named and thread in Path(named).name and Path(named).exists():
        return Path(named)
    home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return max(home.glob(f"sessions/*/*/*/rollout-*-{thread}*.jsonl"), default=None)
