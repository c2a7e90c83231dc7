"""Keeps a server up: `python -P -m config.supervisor HOME PORT`.

It owns the listening socket, so while a crashed server is replaced, agents wait and are not refused. It stays beside
the server all day, and therefore imports only the standard library.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from config import pidfile

# -P, since the user's folder may hold a config/ of its own.
TURNLEAF = [sys.executable, "-P", "-c", "from config.cli import main; main()"]
SUPERVISOR = [sys.executable, "-P", "-m", "config.supervisor"]
PID_FILE, LOG = "supervisor.pid", "server.log"
ENDINGS = (signal.SIGTERM, signal.SIGINT)
STARTED_SECONDS = 30  # a server that fails sooner cannot start, and would fail again
PAUSE_SECONDS = 1  # the least time from one start to the next


class Supervisor:
    def __init__(self, home: Path, listener: socket.socket) -> None:
        self.home, self.listener = home, listener
        self.server: subprocess.Popen[bytes] | None = None
        self.stopping = False

    def run(self) -> int:
        """Start the server each time that it crashes, and return once it was stopped or cannot start."""
        for ending in ENDINGS:
            signal.signal(ending, lambda *_: self._stop())
        while not self.stopping and self.home.is_dir():
            started = time.monotonic()
            status = self._serve()
            lifetime = time.monotonic() - started
            if self.stopping or status == 0 or -status in ENDINGS:
                break
            if status > 0 and lifetime < STARTED_SECONDS:
                return status
            print(f"{time.strftime('%H:%M:%S')} WARNING The server ended with {status}. Starting it again.", flush=True)
            time.sleep(max(0, PAUSE_SECONDS - lifetime))
        return 0

    def _serve(self) -> int:
        if (descriptor := self.listener.fileno()) < 0:
            return 0
        command = [*TURNLEAF, "serve", "--no-open", "--fd", str(descriptor)]
        environment = os.environ | {"TURNLEAF_HOME": str(self.home)}
        self.server = subprocess.Popen(command, env=environment, cwd=self.home, pass_fds=[descriptor])
        if self.stopping:  # it was asked for while the server started
            self.server.terminate()
        return self.server.wait()

    def _stop(self) -> None:
        self.stopping = True
        self.listener.close()  # the port is free for the next server, while this one finishes its replies
        if self.server:
            self.server.terminate()


def main(home: Path, port: int) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as problem:
        sys.exit(f"Turnleaf cannot listen on port {port}: {problem}")
    pidfile.hold(home / PID_FILE, b"%d" % os.getpid())
    return Supervisor(home, listener).run()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
