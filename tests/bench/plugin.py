"""What a plugin's call adds to a step, beside a short log and a long one. The rows are Claude Code's."""

import json
import time
import uuid
from http.client import HTTPConnection
from statistics import median

from engine.context.tokens import count
from tests.bench.figures import PAUSE_SECONDS, amount, fresh, under
from tests.bench.servers import KEY
from tests.logs.writers import Claude

LOG_STEPS = (50, 10_000)
TIMED_STEPS = 60
PROMPT_TOKENS = 15_000
SLICE_ROWS = 100


class Plugin:
    """It calls once before each request, over one kept connection, and rolls over when it is told to."""

    def __init__(self, server):
        self.connection = HTTPConnection("127.0.0.1", server.port, timeout=600)
        self.log, self.sent, self.bytes = Claude(), 0, 0
        self.log.usage = PROMPT_TOKENS

    def call(self, route, rows=None, *, more=False, **fields):
        """Send the log's new rows with a call. Gives the milliseconds that it took, and the answer."""
        began, new = time.perf_counter(), self.log.rows[self.sent :][:rows]
        text = "".join(json.dumps(row) + "\n" for row in new)
        part = {"from": self.sent, "to": self.sent + len(new), "text": text, "more": more}
        body = {"api": 1, "agent": "claude", "session": self.log.session, "whole": True, "log": part} | fields
        headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
        self.connection.request("POST", f"/api/plugin/{route}", json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        self.sent, self.bytes = answer["cursor"], self.bytes + len(text)
        return (time.perf_counter() - began) * 1000, answer

    def log_step(self, step):
        if step.asked:
            self.log.ask(step.asked)
        self.log.reply(step.said, step.output)
        self.log.usage += count(step.output)

    def compact(self, summary):
        self.log.row("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.log.last)
        self.log.row("user", message={"role": "user", "content": summary}, isCompactSummary=True)
        self.log.usage = PROMPT_TOKENS + count(summary)

    def catch_up(self, steps):
        """Send a log that was written without Turnleaf. Gives the seconds that it took."""
        for step in steps:
            self.log_step(step)
            if self.log.usage > 150_000:
                self.compact(f"This session is being continued from a previous conversation. {uuid.uuid4()}")
        began = time.perf_counter()
        while self.sent < len(self.log.rows):
            self.call("sync", SLICE_ROWS, more=True)
        self.call("sync")
        return time.perf_counter() - began

    def step(self, step):
        self.log_step(step)
        milliseconds, answer = self.call("step")
        if answer["rollover"]:
            self.compact(self.call("compact", trigger="due")[1]["window"]["text"])
        time.sleep(PAUSE_SECONDS)
        return milliseconds


def plugin(provider, steps):
    with fresh(provider, 200_000) as turnleaf:
        for size in LOG_STEPS:
            agent = Plugin(turnleaf)
            seconds = agent.catch_up([next(steps) for _ in range(size)])
            turnleaf.settle()
            agent.connection.close()  # which the server has done by now
            added = median(agent.step(next(steps)) for _ in range(TIMED_STEPS))
            log = f"{size:,} steps ({amount(agent.bytes / 1e6, 'MB')}, caught up in {amount(seconds, 's')})"
            yield under(f"A plugin's call in a step, after a log of {log}", added, 20, "ms")
