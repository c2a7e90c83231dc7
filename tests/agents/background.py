"""A server that Turnleaf starts by itself, under its supervisor."""

import json

from tests.rig import Server


class Background(Server):
    """A data folder whose server is started by `turnleaf open`, on the port that its last one had."""

    def start(self):
        (self.home / "server.json").write_text(json.dumps({"url": self.url, "pid": 1, "version": "0"}))
        self.env |= {"BROWSER": "true", "TURNLEAF_UPSTREAMS": json.dumps({"rig": self.provider.url})}
        self.opened = self.run("open")
        assert self.opened.returncode == 0, self.opened.stderr

    def stop(self):
        self.run("stop", "--now")

    @property
    def pid(self):
        return json.loads((self.home / "server.json").read_text())["pid"]

    @property
    def pids(self):
        return [int((self.home / "supervisor.pid").read_text()), self.pid]
