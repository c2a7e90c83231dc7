"""A small plugin, in an agent that writes one of the real agents' logs."""

from urllib.parse import quote

from engine.context.tokens import count
from tests.logs.writers import Pi
from tests.rig.script import filler

PROMPT_TOKENS = 2000


class Plugin:
    """It counts the log's position in rows. `fields` go into every call."""

    def __init__(self, server, log=None, **fields):
        self.server, self.log, self.cursor, self.seen = server, log or Pi(), 0, []
        self.session = self.log.session
        self.fields = {"api": 1, "agent": self.log.agent, "session": self.session, "whole": True} | fields
        self.log.usage = PROMPT_TOKENS

    def post(self, route, **body):
        return self.server.api("POST", f"/plugin/{route}", self.fields | body)

    def call(self, route, **body):
        """Send what the server lacks of the log, with a call."""
        while True:
            rows = self.log.lines[self.cursor :]
            part = {"from": self.cursor, "to": self.cursor + len(rows), "text": b"".join(rows).decode()}
            answer = self.post(route, log=None if self.fields.get("gateway") else part, seen=self.seen, **body)
            self.cursor = answer["cursor"]
            if not answer["behind"]:
                self.seen = []
                return answer

    def step(self):
        """Do what is due before a request, as pi's plugin would. Gives the window that opened, or the reminders."""
        answer = self.call("step")
        if answer["rollover"]:
            return self.compact("due")["window"]
        for reminder in answer["reminders"]:
            self.log.row("custom_message", content=reminder["text"])
            self.seen.append(reminder["id"])
        return [reminder["text"] for reminder in answer["reminders"]]

    def compact(self, trigger, **body):
        answer = self.call("compact", trigger=trigger, **body)
        if answer["action"] == "open" and not self.fields.get("splices"):
            window = answer["window"]
            kept = [row for row in self.log.rows if window["callId"] and window["callId"] in str(row)]
            self.log.row("compaction", summary=window["text"], firstKeptEntryId=kept[0]["id"] if kept else "none")
            self.log.usage = PROMPT_TOKENS + count(window["text"]) + 1000 * len(kept)
        return answer

    def work(self, request, *sizes):
        """A turn with a result of each size in tokens. Gives what came of each step."""
        self.log.ask(request)
        steps = [self.step()]
        for size in sizes:
            label = f"part{len(self.log.rows)}"
            self.log.reply(f"Reading {label}.", filler(label, size))
            self.log.usage += size
            steps.append(self.step())
        self.log.reply("All done.")
        self.call("sync")
        return steps

    def types(self, text):
        return self.call("command", text=text)

    def uses(self, tool, /, **arguments):
        return self.call("tool", name=tool, arguments=arguments)

    def archived(self):
        return [event["text"] for event in self.server.events(self.session)]

    def api(self, method, path=""):
        return self.server.api(method, f"/sessions/{quote(self.session, safe='')}{path}")

    def listed(self):
        pages = (self.server.api("GET", f"/sessions?offset={at}")["items"] for at in range(0, 10_000, 100))
        return next(item for page in pages for item in page if item["id"] == self.session)


def windows_in(steps):
    return [step for step in steps if isinstance(step, dict)]


def reminders_in(steps):
    return [text for step in steps if isinstance(step, list) for text in step]
