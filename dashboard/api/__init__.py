"""The HTTP API. Each route finds the asking user's session and calls the engine."""

import logging
from importlib.metadata import version

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError

from dashboard.api import archive, managing, operations, refusals, server, terminal
from dashboard.api.auth import SIGNED_IN, for_the_signed_in

log = logging.getLogger(__name__)

api = NinjaAPI(
    title="Turnleaf",
    version=version("turnleaf"),
    urls_namespace="api",
    auth=SIGNED_IN,
    docs=Swagger({"validatorUrl": None}),
    docs_decorator=for_the_signed_in,
)
for module in (archive, operations, refusals, server, terminal):
    api.add_router("", module.router)
api.add_router("", managing.router)  # last, since an id may hold slashes, and so `/sessions/ID` matches the others too


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, missing: Http404) -> HttpResponse:
    return api.create_response(request, {"detail": str(missing)}, status=404)


@api.exception_handler(RequestDataTooBig)
def _too_big(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return api.create_response(request, {"detail": "The body may be 2.5 MiB at most."}, status=413)


@api.exception_handler(OperationalError)
def _unavailable(request: HttpRequest, error: OperationalError) -> HttpResponse:
    log.warning("The API could not use the database: %s", error)
    detail = "The database is locked, full or out of reach. Turnleaf's log says which. Try again."
    return api.create_response(request, {"detail": detail}, status=503)


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, error: HttpError) -> HttpResponse:
    """Answer an HTTP error as JSON, adding why a body could not be read, which Ninja leaves out."""
    detail = f"The body is not JSON: {error.__cause__}." if error.__cause__ else str(error)
    return api.create_response(request, {"detail": detail}, status=error.status_code)


@api.exception_handler(AuthenticationError)
def _unauthorised(request: HttpRequest, refusal: AuthenticationError) -> HttpResponse:
    detail = "Send `Authorization: Bearer TOKEN`, or sign in. A widget token allows only state and rollover."
    response = api.create_response(request, {"detail": detail}, status=401)
    response["WWW-Authenticate"] = "Bearer"
    return response
