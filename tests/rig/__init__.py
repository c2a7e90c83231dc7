"""A scripted provider, the real server in front of it, and an agent in front of that. All on loopback.

agent = Agent(server, "messages", window=32_000)
agent.ask("Build it.", [think("Hm."), call("bash", command="make", result="ok")], "Built.")
assert "Build it." in agent.model.last.text
"""

from tests.rig.agent import Agent, Answer
from tests.rig.dialects import DIALECTS
from tests.rig.provider import Model, Provider, Seen
from tests.rig.rules import Rules
from tests.rig.script import Part, call, fail, filler, hang_up, image, raw, say, stall, stop, think
from tests.rig.server import Server
from tests.rig.web import Response, fetch, free_port, until

ANCHOR = "[smart-compact rollover] Context window #"

__all__ = [
    "ANCHOR",
    "DIALECTS",
    "Agent",
    "Answer",
    "Model",
    "Part",
    "Provider",
    "Response",
    "Rules",
    "Seen",
    "Server",
    "call",
    "fail",
    "fetch",
    "filler",
    "free_port",
    "hang_up",
    "image",
    "raw",
    "say",
    "stall",
    "stop",
    "think",
    "until",
]
