"""A scripted model that refuses by a rule, every time, and the things that such rules are about."""

import base64
import io
import json
import random
import re

from PIL import Image

from tests.rig import Part, fail, say

OPAQUE = "The request could not be served."


def enforce(agent, breaks, wording=OPAQUE, status=400):
    """Have the agent's model refuse whatever `breaks` holds for. Gives the list that those requests go into."""
    refused, plain = [], agent.model.move_for

    def move_for(seen):
        if not breaks(seen):
            return plain(seen)
        refused.append(seen)
        return fail(status, wording(seen) if callable(wording) else wording)

    agent.model.move_for = move_for
    return refused


def revive(agent, refused, *defects):
    """The next message is answered, and the one after it extends that request and is not refused first.

    A mend that was a guess is put to the test once more before it holds.
    """
    assert agent.ask("Still there?", "Alive.").text == "Alive."
    if any(mend["guessed"] for mend in mends_of(agent)):
        agent.ask("Sure?")
    count, revived = len(refused), agent.model.last
    assert count and agent.ask("Go on.", "On.").text == "On."
    assert len(refused) == count and agent.model.last.extends(revived) and "ctx_history" in revived.tools
    assert agent.state()["windowNo"] == 1 and {mend["defect"] for mend in mends_of(agent)} == set(defects)
    return revived


def photo(width=64, height=48, kind="PNG"):
    """An image of noise, which no format can compress."""
    noise = Image.frombytes("RGB", (width, height), random.randbytes(3 * width * height))
    noise.save(file := io.BytesIO(), kind)
    return Part("image", base64.b64encode(file.getvalue()).decode())


def with_images(agent, images):
    for n, each in enumerate(images):
        agent.hear(f"Page {n}.", each).recall(say("Seen."))
    return [each.text for each in images]


def images_in(seen):
    """The base64 of every image in a request, in tool results too."""
    return re.findall(r'(?:"data": "|data:image/\w+;base64,)([\w+/=]{20,})', json.dumps(seen.body))


def size_of(data):
    return Image.open(io.BytesIO(base64.b64decode(data))).size


def attach_pdf(agent, pages):
    content = b"%PDF-1.4\n" + b"<< /Type /Page >>\n" * pages + random.randbytes(900)
    data = base64.b64encode(content).decode()
    url = f"data:application/pdf;base64,{data}"
    part = {
        "chat": {"type": "file", "file": {"filename": "a.pdf", "file_data": url}},
        "messages": {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}},
        "responses": {"type": "input_file", "filename": "a.pdf", "file_data": url},
    }
    agent.hear("Read", f"these {pages} pages.").history[-1]["content"].append(part[agent.protocol])
    return data


def traits_of(agent):
    """What has been learned of the agent's model, as the API gives it."""
    rows = agent.server.api("GET", "/limits")["items"]
    return next((row["traits"] for row in rows if row["model"] == agent.model.name), {})


def holds_back(agent):
    """The line of `/turnleaf` that says what is being left out, or nothing."""
    lines = agent.ask("/turnleaf").text.splitlines()
    del agent.history[-2:]
    return next((line for line in lines if "holds back" in line), "")


def refusals_of(agent):
    return agent.server.api("GET", f"/sessions/{agent.session}/refusals")["items"]


def mends_of(agent):
    return agent.server.api("GET", f"/sessions/{agent.session}/mends")["items"]
