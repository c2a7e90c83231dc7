"""`/healthz`, for whoever starts the server, and for a load balancer."""

from django.db import DatabaseError

from engine.archive.models import Session
from engine.gateway.exchange import JSON, Send
from engine.gateway.threads import work
from engine.wire.codec import dumps


async def healthz(send: Send) -> None:
    """Say whether this server can do its work. It is no `Exchange`, since those count as an agent's responses."""
    try:
        await work(Session.objects.exists)
        status, body = 200, dumps({"ok": True})
    except DatabaseError:
        status, body = 503, dumps({"ok": False, "reason": "The database does not answer."})
    headers = [*JSON, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
