"""Routes for what runs beside an agent: `turnleaf run` and the status line."""

from django.http import Http404
from ninja import Router, Schema

from dashboard.api.auth import Asked
from engine.gateway.upstreams import path_to

router = Router(tags=["terminal"], by_alias=True)


class Route(Schema):
    path: str


@router.get("/route", response=Route)
def route(request: Asked, url: str) -> object:
    """What follows `/to/` in the base URL that reaches a provider's, if one of the upstreams leads there."""
    if path := path_to(url):
        return {"path": path}
    raise Http404("No upstream of this server leads to that provider. Its owner can add one under [upstreams].")
