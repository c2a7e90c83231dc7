"""Routes a connection to the gateway, to the plugins' API, to Django, or to the dashboard's sockets."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module

import django
from django.conf import settings

django.setup(set_prefix=False)

from config.reloading import reload_if_changed  # noqa: E402  (models can be imported only once Django is set up)
from engine.gateway.access import allow_own_address  # noqa: E402
from engine.gateway.app import gateway  # noqa: E402
from engine.gateway.exchange import Receive, Scope, Send  # noqa: E402
from engine.gateway.health import healthz  # noqa: E402
from engine.gateway.lifespan import lifespan  # noqa: E402
from engine.gateway.plugin_api import ROUTES, plugin_api  # noqa: E402

AppsByType = dict[str, Callable[..., Awaitable[None]]]


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    reload_if_changed()
    if scope.get("server"):
        allow_own_address(scope["server"][0])
    match scope["type"], scope.get("path", ""):
        case "lifespan", _:
            await lifespan(scope, receive, send)
        case _, path if path.startswith("/to/"):
            await gateway(scope, receive, send)
        case "http", path if path in ROUTES:
            await plugin_api(scope, receive, send)
        case "http", "/healthz":
            await healthz(send)
        case kind, _:
            apps = await asyncio.shield(asyncio.wrap_future(_dashboard()))
            await apps[kind](scope, receive, send)


@cache
def _dashboard() -> Future[AppsByType]:
    """Load the pages and sockets when one is first asked for. An agent's first steps should not wait for that."""
    return ThreadPoolExecutor(1, "dashboard").submit(_load_dashboard)


def _load_dashboard() -> AppsByType:
    from django.core.handlers.asgi import ASGIHandler

    from dashboard.routing import sockets

    import_module(settings.ROOT_URLCONF)
    return {"http": ASGIHandler(), "websocket": sockets}
