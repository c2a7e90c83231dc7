"""Codex's hooks. With the gateway they only show the meter and the notices; without it they do all that a hook can."""

import fcntl
import json
import re
import sys
from pathlib import Path

from server import GATEWAY, HOME, IS_OFF, SLOW_SECONDS, NoServerError, Thread, hello

COMMAND = re.compile(r"\s*::(?:turnleaf|smart-compact|rescue)\b")
TOLD = HOME / "codex-without-server"  # names the session whose user knows that the server is away
OFF = "Turnleaf's plugin is off, since Codex or its background server was started with TURNLEAF_OFF=1."
STILL_ROUTED = " If requests still pass through the gateway, `TURNLEAF_OFF=1 turnleaf run codex` goes around it."


def session_start(thread: Thread, event: dict) -> dict:
    """Add the anchor to the summary that Codex has just had written."""
    if GATEWAY or event["source"] != "compact":
        return {}
    answer = thread.ask("compact", SLOW_SECONDS, trigger="summarised", tail="none", whole=True)
    if not answer["window"]:
        return {}
    receipt = answer["receipt"].partition("\n")[0]
    return _for_model(event, [answer["window"]["text"]]) | _for_user([receipt and f"Turnleaf {receipt}"])


def user_prompt_submit(thread: Thread, event: dict) -> dict:
    """Start the server if it is down, and answer a typed command. The gateway would answer that itself."""
    hello()
    if GATEWAY:
        return {}
    if COMMAND.match(event["prompt"]):
        answer = thread.ask("command", SLOW_SECONDS, text=event["prompt"], whole=True)
        if answer["ok"] is not None:
            return {"decision": "block", "reason": answer["receipt"]}
    return _reminders(thread, event, whole=True)


def post_tool_use(thread: Thread, event: dict) -> dict:
    """Archive a step. Codex does not wait for this hook, and adds its text between two later steps."""
    if GATEWAY:
        return {}
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # or the hooks of parallel calls would each give the same reminder
        return _reminders(thread, event, whole=False)


def post_compact(thread: Thread, event: dict) -> dict:
    return _for_user(_notices(thread, thread.ask("sync"))) if GATEWAY else {}


def stop(thread: Thread, event: dict) -> dict:
    answer = thread.ask("sync", whole=True)
    TOLD.unlink(missing_ok=True)
    return _for_user([*_notices(thread, answer), answer["line"]])


def archive_the_rest(thread: Thread, event: dict) -> dict:
    if not GATEWAY:
        thread.ask("sync", whole=True)
    return {}


HOOKS = {
    "SessionStart": session_start,
    "UserPromptSubmit": user_prompt_submit,
    "PostToolUse": post_tool_use,
    "PostCompact": post_compact,
    "Stop": stop,
    "SubagentStop": archive_the_rest,
    "SessionEnd": archive_the_rest,
}


def _reminders(thread: Thread, event: dict, *, whole: bool) -> dict:
    return _for_model(event, _delivered(thread, thread.ask("step", whole=whole)["reminders"]))


def _notices(thread: Thread, answer: dict) -> list[str]:
    return [f"Turnleaf {text}" for text in _delivered(thread, answer["notices"])]


def _delivered(thread: Thread, items: list[dict]) -> list[str]:
    """Take the texts of reminders or notices, and tell the server not to offer them again."""
    if items:
        thread.ask("sync", seen=[item["id"] for item in items])
    return [item["text"] for item in items]


def _for_model(event: dict, texts: list[str]) -> dict:
    added = {"hookEventName": event["hook_event_name"], "additionalContext": "\n\n".join(texts)}
    return {"hookSpecificOutput": added} if texts else {}


def _for_user(lines: list[str]) -> dict:
    return {"systemMessage": "\n".join(filter(None, lines))} if any(lines) else {}


def _without_server(event: dict, error: NoServerError) -> dict:
    """Let Codex work on. The user is told once, and again for each command that cannot be answered."""
    message = f"Turnleaf is not at work, since {error}. `turnleaf doctor` says what to do."
    if not GATEWAY and COMMAND.match(event.get("prompt", "")):
        return {"decision": "block", "reason": message}
    is_shown = event["hook_event_name"] in ("UserPromptSubmit", "Stop")
    if not (is_shown and HOME.is_dir()) or (TOLD.exists() and TOLD.read_text() == event["session_id"]):
        return {}
    TOLD.write_text(event["session_id"])
    return _for_user([message])


def answer(event: dict) -> dict:
    if IS_OFF:
        return _for_user([OFF + STILL_ROUTED * GATEWAY]) if event.get("source") in ("startup", "resume") else {}
    log = event.get("agent_transcript_path") or event["transcript_path"]
    thread = Thread(event.get("agent_id") or event["session_id"], event["cwd"], event.get("model"), log)
    try:
        return HOOKS[event["hook_event_name"]](thread, event)
    except NoServerError as error:
        return _without_server(event, error)


def main() -> None:
    if output := answer(json.load(sys.stdin.buffer)):
        print(json.dumps(output))
