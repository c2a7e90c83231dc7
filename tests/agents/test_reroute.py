"""The script that turns a JavaScript agent's model requests towards Turnleaf, in Node itself."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig.server import TURNLEAF

SHARED = Path(__file__).parents[2] / "static/plugins/shared"
STEP = {"model": "rerouted", "stream": True, "messages": [{"role": "user", "content": "Hello."}]}

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="`make agents` needs Node, and so does this.")


def post(server, session, *requests):
    script = f"""
        import {{ reroute }} from "{(SHARED / "reroute.js").as_uri()}";
        import {{ Server }} from "{(SHARED / "server.js").as_uri()}";
        const session = {{ noteRequest() {{}}, host: {{ tell: console.log }} }};
        for (const id of ["before a reload", "{session}"]) {{
          reroute(new Server("pi"), () => ({{ session, headers: {{ "x-session-id": id }} }}));
        }}
        for (const [url, body] of {json.dumps(requests)}) {{
          await fetch(url, {{ method: "POST", body: JSON.stringify(body) }}).then((r) => r.text(), console.log);
        }}"""
    env = server.env | {"TURNLEAF_CONNECT": json.dumps({"server": server.url, "command": [TURNLEAF, "connect"]})}
    return subprocess.check_output(["node", "--input-type=module"], input=script, env=env, text=True, timeout=90)


def test_only_a_models_steps_are_rerouted(server, provider):
    model = provider.model("rerouted")
    mcp, search = {"method": "tools/call", "params": STEP} | STEP, STEP | {"stream": False}
    url = f"{provider.url}/mine/chat/completions?api-version=1"
    post(server, "rerouted", (url, STEP), (f"{provider.url}/messages", mcp), (f"{provider.url}/messages", search))
    assert [seen.headers["x-session-id"] for seen in model.seen] == ["rerouted", None, None]
    assert model.seen[0].path == url.removeprefix(provider.url)
    assert [event["text"] for event in server.events("rerouted")] == ["Hello.", "Done."]


def test_the_person_is_told_of_a_provider_that_the_gateway_cannot_take(server, provider):
    model = provider.model("rerouted")
    printed = post(
        server,
        "refused",
        (f"{provider.url}/v1/messages?route=/messages", STEP),
        (f"{provider.url}/v1?route=/messages", STEP),
    )
    assert "goes around Turnleaf's gateway" in printed and "no password or query" in printed and len(model.seen) == 1
