"""Keeping Codex's logs fit to resume without Turnleaf.

With OpenAI, Codex takes only an opaque item as the result of a compaction, and logs it. Turnleaf's item holds the
anchor, which OpenAI would refuse. So in the log it is overwritten by a plain message of the same text. That is padded
to the item's length: Codex may be appending to the file, and keeps offsets into it.
"""

import json
import mmap
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from engine.wire import compaction_items

ITEM = b'{"type":"compaction",'  # inside a JSON string the quotes would be escaped


def home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def release_all(environment: Mapping[str, str]) -> int:
    """Rewrite Turnleaf's items in every log, and count the logs that had any."""
    return sum(map(_release, _logs(home(environment), "*")))


def release_session(session: str, folder: str) -> bool:
    """Rewrite them in one session's log, and say whether it had any. `folder` is Codex's, if that is known."""
    logs = _logs(Path(folder) if folder else home(os.environ), session) if re.fullmatch(r"[\w-]+", session) else []
    return sum(map(_release, logs)) > 0


def _logs(folder: Path, session: str) -> list[Path]:
    name = f"rollout-*-{session}*.jsonl".replace("**", "*")
    return [*folder.glob(f"sessions/*/*/*/{name}"), *folder.glob(f"archived_sessions/{name}")]


def _release(path: Path) -> bool:
    if not (before := path.stat()).st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
        messages = list(_messages(log))
    if not messages:
        return False
    with path.open("r+b") as writing:
        for offset, message in messages:
            writing.seek(offset)
            writing.write(message)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # Codex sorts its sessions by that
    return True


def _messages(log: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Yield where each of Turnleaf's items starts, and the message for its place."""
    start = -1
    while (start := log.find(ITEM, start + 1)) >= 0 and (line_end := log.find(b"\n", start)) >= 0:
        try:
            rest = log[start:line_end].decode()
            item, end = json.JSONDecoder().raw_decode(rest)
        except ValueError:
            continue
        room = len(rest[:end].encode())
        if (message := compaction_items.as_message(item)) and len(message) <= room:
            yield start, message.ljust(room)
