"""Routes about the server as a whole."""

from typing import Annotated

from django.http import Http404
from ninja import Path, Router, Status
from ninja.errors import HttpError

from dashboard.access import widget_token
from dashboard.api import schemas
from dashboard.api.auth import Asked
from dashboard.button import snippet
from engine.archive.db import writing
from engine.archive.models import ModelTraits
from engine.operations.overview import probe

router = Router(tags=["server"], by_alias=True)


@router.get("/engine", response=schemas.Probe)
def engine(request: Asked) -> object:
    """The probe that `turnleaf status` prints."""
    return probe(request.auth)


@router.get("/embed", response=schemas.Embed)
def embed(request: Asked) -> object:
    """Your widget token, which allows state and rollover and nothing else, and the HTML for a button."""
    return {"widget_token": widget_token(request.auth), "snippet": snippet(request, request.auth)}


@router.get("/limits", response=schemas.Items[schemas.Limit])
def limits(request: Asked) -> object:
    """What upstreams' errors have taught about their models. For the owner only."""
    _need_owner(request)
    return {"items": [row for row in ModelTraits.objects.order_by("upstream", "model") if row.lessons]}


@router.delete("/limits/{id}", response={204: None})
def reset_limit(request: Asked, id: Annotated[int, Path(ge=0, lt=2**63)]) -> Status[None]:
    """Forget what an upstream has stated about a model. For the owner only."""
    _need_owner(request)
    with writing():
        deleted, _ = ModelTraits.objects.filter(pk=id).delete()
    if not deleted:
        raise Http404(f"There is no limit {id}. GET /api/limits lists them.")
    return Status(204, None)


def _need_owner(request: Asked) -> None:
    if not request.auth.is_superuser:
        raise HttpError(403, "This lists every user's models, so it is the owner's. The Engine page has your own.")
