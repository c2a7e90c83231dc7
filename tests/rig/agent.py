"""A small agent. Like the real ones, it keeps the whole history and sends all of it at every step."""

import uuid
from dataclasses import dataclass
from urllib.parse import quote

from tests.rig.dialects import DIALECTS, unframed
from tests.rig.rules import FAMILIES, Rules
from tests.rig.script import Ending, Part, call, filler, say
from tests.rig.server import TOLD_WINDOWS
from tests.rig.web import fetch, opened


@dataclass(frozen=True)
class Answer:
    """A reply as the agent got it."""

    parts: list
    body: dict
    input_tokens: int | None
    stop: str

    @property
    def text(self):
        return "".join(part.text for part in self.parts if part.kind == "say")

    @property
    def calls(self):
        return [part for part in self.parts if part.kind == "call"]


class Agent:
    """It has a session and a model of its own, so that tests can share a server.

    `told` is whether Turnleaf has the window in its configuration. `family` starts the model's name, which is all
    that Turnleaf sees of it. `traits` are the model's; its `rules` default to those of a real family of that name.
    """

    def __init__(self, server, protocol="chat", *, window=64_000, told=True, family="model", stream=True, **traits):
        self.server, self.protocol, self.stream = server, protocol, stream
        self.session = f"rig-{uuid.uuid4().hex}"
        self.switch_model(window=window, told=told, family=family, **traits)
        self.headers = {"x-session-id": self.session, "authorization": "Bearer dummy-key"}
        self.system, self.tools = "You are a careful coding agent.", ["bash", "read"]
        self.fields = {}  # more fields for the body
        self.history = []

    @property
    def dialect(self):
        return DIALECTS[self.protocol]

    @property
    def url(self):
        return self.server.base_url + self.dialect.PATH

    @property
    def body(self):
        request = self.dialect.request(self.system, self.tools, self.history)
        return {"model": self.model.name, "stream": self.stream} | request | self.fields

    def switch_model(self, *, window=64_000, told=True, family="model", rules=None, **traits):
        """Go on with a new model, and the same history."""
        assert not told or window in TOLD_WINDOWS, f"Turnleaf is told only of {TOLD_WINDOWS}"
        name = f"{family}-{f'told{window}' if told else 'untold'}-{uuid.uuid4().hex[:8]}"
        rules = rules or FAMILIES.get(family, Rules())
        self.model = self.server.provider.model(name, window=window, rules=rules, **traits)
        return self

    def ask(self, request, *moves):
        """A whole turn: the user asks, and the agent steps until a reply calls no tool."""
        self.hear(request)
        answer = self.step(*moves)
        while answer.calls:
            answer = self.step()
        return answer

    def work(self, request, *outputs):
        """A turn in which the model runs a command for each output. A number stands for so many tokens."""
        return self.ask(request, *self._commands(outputs), "Finished.")

    def hear(self, *said):
        """Add a user message of texts and images, and send nothing."""
        self.history += self.dialect.user(*said)
        return self

    def preload(self, request, *outputs):
        """The history of `work`, as if it had been done before Turnleaf was there."""
        self.hear(request)
        for part in [*self._commands(outputs), say("Finished.")]:
            self.recall(part)
        return self

    def recall(self, *parts):
        """Add a reply, with the results of its calls, and send nothing."""
        always_reasons = self.model.rules.wants_reasoning
        events = self.dialect.events(parts, Ending(self.model.name, 0, 0, None, always_reasons))
        self.history += self.dialect.resend(self.dialect.gather(list(events)))
        self.history += self.dialect.results([part for part in parts if part.kind == "call"])
        return self

    def step(self, *moves):
        """One request, which must succeed. The reply joins the history, with the results of its calls."""
        self.model.will(*moves)
        planned = [part for move in self.model.script for part in (move if isinstance(move, list) else [move])]
        response = self.send()
        assert response.status == 200, f"{response.status}: {response.text[:500]}"
        reply = self.dialect.gather(unframed(response.body)) if self.stream else response.json
        messages = self.dialect.resend(reply)
        parts = list(self.dialect.parts({self.dialect.HISTORY: messages}))
        scripted = {part.id: part for part in planned if isinstance(part, Part) and part.kind == "call"}
        calls = [scripted.get(part.id, part) for part in parts if part.kind == "call"]
        self.history += [*messages, *self.dialect.results(calls)]
        return Answer(parts, reply, self.dialect.input_tokens(reply), self.dialect.stop_reason(reply))

    def send(self, *moves):
        """One request, whatever comes of it. The history stays as it is."""
        self.model.will(*moves)
        return fetch("POST", self.url, self.body, self.headers)

    def sending(self, *moves):
        """The same as a `with` block, in which the response can be read as it arrives."""
        self.model.will(*moves)
        return opened("POST", self.url, self.body, self.headers)

    def use(self, tool, /, **arguments):
        """Have the model call one of Turnleaf's tools. Gives the result that it then read."""
        self.ask(f"Use a tool ({uuid.uuid4().hex[:6]}).", call(tool, **arguments), "Used.")
        return self.model.last.result

    def state(self):
        return self.server.state(self.session)

    def events(self):
        return self.server.events(self.session)

    def archived(self):
        return [event["text"] for event in self.events()]

    def post(self, operation, **query):
        """`rollover`, `rescue` or `undo` through the API."""
        return self.server.api("POST", f"/sessions/{quote(self.session, safe='')}/{operation}", **query)

    def _commands(self, outputs):
        for n, output in enumerate(outputs, len(self.history)):
            result = filler(f"step{n}", output) if isinstance(output, int) else output
            yield call("bash", command=f"make step{n}", result=result)
