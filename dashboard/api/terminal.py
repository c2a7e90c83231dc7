"""Routes for what runs beside an agent: `turnleaf run` and the status line."""

from datetime import datetime
from typing import Annotated

from django.http import Http404
from ninja import Query, Router, Schema

from dashboard.access import find_session
from dashboard.api.auth import Asked
from dashboard.api.schemas import Body, Items
from engine.gateway.upstreams import path_to
from engine.operations.reports import notices, terminal_line
from engine.plugins.presence import last_heard

router = Router(tags=["terminal"], by_alias=True)


class Route(Schema):
    path: str


class Notice(Schema):
    id: str
    text: str


class StatusLine(Schema):
    line: str
    notices: list[Notice] = []


class Contact(Body):
    agent: str
    agent_version: str
    plugin_version: str
    heard: datetime


@router.get("/plugin/heard", response=Items[Contact])
def heard(request: Asked) -> object:
    """When each of your agents' plugins last called, to within a minute."""
    return {"items": last_heard(request.auth.pk)}


@router.get("/status-line", response=StatusLine)
def status_line(request: Asked, session_id: Annotated[str, Query(alias="sessionId")]) -> object:
    """A session's meter in one line, and its newest rollovers, rescues and mends. It holds none of its content."""
    session = find_session(request.auth, session_id)
    return {"line": terminal_line(session), "notices": notices(session) if session else []}


@router.get("/route", response=Route)
def route(request: Asked, url: str) -> object:
    """What follows `/to/` in the base URL that reaches a provider's, if one of the upstreams leads there."""
    if path := path_to(url):
        return {"path": path}
    raise Http404("No upstream of this server leads to that provider. Its owner can add one under [upstreams].")
