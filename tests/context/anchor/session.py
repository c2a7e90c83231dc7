"""Sessions for the anchor's tests to write about."""

import json

from engine.agents import agent_named, label_of
from engine.context.anchor import AnchorInput, write_anchor
from engine.context.events import Block, Event, Kind, Label, Note, Role, Tag

NOON = 1_767_268_800  # 2026-01-01 12:00 UTC
PERSONAL = ["13812348000", "zhang.san@example.com", "11010519491231002X", "示例科技有限公司"]
STORY, BRIEF, WORK, PRESENT = "What was said", "The brief", "Files: names and excerpts", "The present"


def log(label, lines=200):
    return "".join(f"{label} step {n}: compiled and linked\n" for n in range(lines))


class Session:
    """A path written a step at a time. Each method returns the seq of its last event."""

    def __init__(self, request="Port the billing export to the new schema.", agent=""):
        self.path, self.window, self.agent = [], 1, agent_named(agent)
        if request:
            self.ask(request)
            self.run("make setup", log("setup"))

    def add(self, role, kind, text, tag=Tag.PLAIN, **fields):
        seq = 2 * len(self.path) + 1
        block = Block(role, kind, text, **fields)
        label = Label(tag) if tag else label_of(self.agent, block, self.path[-1] if self.path else None)
        time = NOON + 30 * seq
        self.path.append(Event(seq, max(seq - 2, 0), block, len(text) // 4, time, label.tag, label.topic, self.window))
        return seq

    def ask(self, text, tag=Tag.PLAIN):
        return self.add(Role.USER, Kind.TEXT, text, tag)

    def say(self, text):
        return self.add(Role.ASSISTANT, Kind.TEXT, text)

    def call(self, tool, arguments, result="ok", failed=False, tag=Tag.PLAIN):
        call_id = f"call_{len(self.path)}"
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        self.add(Role.ASSISTANT, Kind.CALL, text, tag, call_id=call_id, name=tool)
        return self.add(Role.TOOL, Kind.RESULT, result, tag, call_id=call_id, name=tool, failed=failed)

    def run(self, command, result="ok", **options):
        return self.call("bash", {"command": command}, result, **options)

    def note(self, text, name="main"):
        at = self.call("ctx_notes", {"op": "write", "text": text}, tag=Tag.HIDDEN)
        return Note(name, text, at, self.path[-1].time)

    def anchor(self, **changes):
        cut = self.path[-1].seq + 1 if self.path else 1
        fields = {"cut": cut, "kept": {1}, "notes": [], "tasks": [], "max_chars": 40_000} | changes
        return write_anchor(AnchorInput(self.window + 1, self.path, wordings=self.agent.wordings, **fields))

    def section(self, title, **changes):
        """What stands under the heading that starts so."""
        parts = self.anchor(**changes).text.partition("\n\nRecall: ")[0].split("\n\n== ")
        return next((part.partition("\n")[2] for part in parts[1:] if part.startswith(title)), "")

    def own_lines(self, **changes):
        """The lines that quote no tool."""
        return [line for line in self.anchor(**changes).text.splitlines() if not line.startswith(">")]

    def task(self, **changes):
        return self.anchor(**changes).text.splitlines()[1]

    def busy_window(self, turns=25):
        for turn in range(turns):
            name = f"w{self.window}_{turn}"
            self.ask(f"Rework the {name} module so that totals are rounded once. " * 3)
            self.call("read", {"path": f"/srv/billing/docs/{name}.md"}, log(name, 20))
            self.call(
                "write", {"path": f"/srv/billing/src/{name}.py", "content": f"def round_{name}(total):\n    pass"}
            )
            self.run(f"pytest tests/test_{name}.py", f"FAILED {name}\n1 failed" if turn % 5 == 0 else "3 passed")
            self.say(f"The {name} module now rounds once, at the end. " * 8)
