"""Claude Code's status line, and the hook that tells of a rollover, a rescue or a mend.

It runs at every step, so it asks the server and imports only the standard library.
"""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

HOME = Path(os.environ["TURNLEAF_HOME"])
TEAM_SERVER = os.environ.get("TURNLEAF_SERVER")
SHOWN = HOME / "shown"  # an empty file for each notice, since hooks run side by side and remember nothing
WAIT_SECONDS = 2
KEPT_SECONDS = 7 * 86400
FAILURES = (OSError, ValueError, HTTPException)


def ask(session: str) -> dict:
    server = TEAM_SERVER or json.loads((HOME / "server.json").read_bytes())["url"]
    token = os.environ.get("TURNLEAF_KEY", "")
    if not (token or TEAM_SERVER):
        token = os.environ.get("TURNLEAF_TOKEN") or (HOME / "token").read_text().strip()
    request = Request(f"{server}/api/status-line?{urlencode({'sessionId': session})}")
    request.add_unredirected_header("authorization", f"Bearer {token}")
    with build_opener(ProxyHandler(None if TEAM_SERVER else {})).open(request, timeout=WAIT_SECONDS) as response:
        return json.load(response)


def is_down(failure: Exception) -> bool:
    return isinstance(failure, URLError) and isinstance(failure.reason, ConnectionRefusedError)


def status_line(session: str) -> str:
    try:
        return ask(session)["line"]
    except HTTPError as refusal:
        return f"Turnleaf · no meter (the server answered {refusal.code})"
    except FAILURES as failure:
        if is_down(failure) and not TEAM_SERVER:
            return "Turnleaf · stopped, until your next message"
        return "Turnleaf · waiting for the server"


def unshown(session: str) -> list[str]:
    """Return the notices that no hook has had yet."""
    SHOWN.mkdir(exist_ok=True)
    texts = []
    for notice in ask(session)["notices"]:
        with contextlib.suppress(FileExistsError):
            (SHOWN / hashlib.sha256(f"{session} {notice['id']}".encode()).hexdigest()[:32]).touch(exist_ok=False)
            texts.append(notice["text"])
    return texts


def begin_turn(session: str) -> None:
    """Start the server if it is down, and pass over what happened before this turn."""
    try:
        for mark in SHOWN.glob("*"):
            if mark.stat().st_mtime < time.time() - KEPT_SECONDS:
                mark.unlink(missing_ok=True)
        unshown(session)
    except FAILURES as failure:
        if is_down(failure) and not TEAM_SERVER:
            start = [sys.executable, "-P", "-c", "from config.cli import main; main()", "start"]
            if (started := subprocess.run(start, capture_output=True, text=True, check=False)).returncode:
                sys.exit(started.stderr)
            unshown(session)


def main() -> None:
    event = json.load(sys.stdin.buffer)
    session, hook = event["session_id"], event.get("hook_event_name")
    with contextlib.suppress(*FAILURES):
        if hook == "UserPromptSubmit":
            begin_turn(session)
        elif hook not in ("PostToolUse", "Stop"):
            sys.stdout.buffer.write(status_line(session).encode())
        elif texts := unshown(session):
            print(json.dumps({"systemMessage": "\n".join(f"Turnleaf {text}" for text in texts)}))


if __name__ == "__main__":
    main()
