"""A provider with no model behind it. It counts, caches and refuses as a real one does, and replies from the script."""

import re
from itertools import islice

from aiohttp import web

from dashboard.demo import script
from dashboard.demo.workspace import TOOLS
from engine.context.budget import Usage
from engine.wire import chat, route_of
from engine.wire.codec import dumps, dumps_text, object_in

CHARS_PER_TOKEN = 4
REPLY_TOKENS = 60
ANCHOR = re.compile(r"Context window #(\d+) opened")
GREETING = (
    "I am the demo's stand-in, and no real model: this is all that I ever say. Your message came through the real "
    "gateway, though, and is archived. Paste something long, send one more message, and press the round button."
)


class Progress:
    """The stand-in's place in one session's script."""

    def __init__(self, play: script.Play) -> None:
        own = (move for move in script.moves(play) if move.tool in TOOLS)
        self.moves = islice(own, play.backlog, None) if play.backlog else script.moves(play)
        self.prompt = ""
        self.window = 1

    def reply(self, prompt: str, model: str) -> dict[str, object]:
        """Answer with the script's next move. In a new window, first look something up."""
        window = int(anchor[1]) if (anchor := ANCHOR.search(prompt)) else 1
        move = script.RECALL if window > self.window else next(self.moves)
        cached = len(self.prompt) // CHARS_PER_TOKEN if prompt.startswith(self.prompt.removesuffix("]]")) else 0
        self.prompt, self.window = prompt, window
        answer = chat.answer("", model, Usage(len(prompt) // CHARS_PER_TOKEN, REPLY_TOKENS))
        answer["choices"][0] |= {"message": move.message(), "finish_reason": "tool_calls"}
        answer["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
        return answer


def application() -> web.Application:
    parts = {play.system: Progress(play) for play in script.PLAYS}

    async def complete(request: web.Request) -> web.Response:
        route, body = route_of(request.path), object_in(await request.read())
        if not route or route.counts_tokens or not body:
            raise web.HTTPNotFound(text="The demo's stand-in answers only requests for a completion.")
        protocol = route.protocol
        prompt, model = dumps_text([body.get("tools"), body.get(protocol.HISTORY)]), str(body.get("model"))
        tokens, window = len(prompt) // CHARS_PER_TOKEN, script.WINDOWS.get(model, script.WINDOWS[script.MODEL])
        if tokens > window:
            return web.json_response(protocol.overflow(tokens, window), status=400)
        if part := next((part for system, part in parts.items() if system in prompt), None):
            return web.json_response(part.reply(prompt, model))
        answer = protocol.answer(GREETING, model, Usage(tokens, REPLY_TOKENS))
        if body.get("stream"):
            return web.Response(body=protocol.stream(answer), content_type="text/event-stream")
        return web.Response(body=dumps(answer), content_type="application/json")

    app = web.Application(client_max_size=256 << 20)
    app.router.add_post("/{path:.*}", complete)
    return app
