"""Files that name a process, which holds a lock on its file for as long as it lives.

A process id alone proves nothing, since it is used again after a crash or a reboot. The supervisor loads this module
too, so it imports only the standard library.
"""

import os
import sys
from pathlib import Path

if sys.platform != "win32":
    import fcntl


def hold(path: Path, content: bytes) -> None:
    """Replace the file in one move, and keep it locked until this process ends."""
    if sys.platform == "win32":  # where an open file cannot be replaced
        path.write_bytes(content)
        return
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    fcntl.flock(os.open(draft, os.O_RDONLY), fcntl.LOCK_EX)
    draft.replace(path)


def is_held(path: Path) -> bool:
    """Whether the process that wrote the file still lives."""
    if sys.platform == "win32":
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as problem:
        return isinstance(problem, BlockingIOError)
    return False
