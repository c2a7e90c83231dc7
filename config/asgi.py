"""Routes a connection to the gateway, to the plugins' API, to Django, or to the dashboard's sockets."""

from collections.abc import Awaitable, Callable

from django.core.asgi import get_asgi_application

pages = get_asgi_application()

from config.reloading import reload_if_changed  # noqa: E402
from dashboard.routing import sockets  # noqa: E402  (models can be imported only once Django is set up)
from engine.gateway.access import allow_own_address  # noqa: E402
from engine.gateway.app import gateway  # noqa: E402
from engine.gateway.exchange import Receive, Scope, Send  # noqa: E402
from engine.gateway.lifespan import lifespan  # noqa: E402
from engine.gateway.plugin_api import ROUTES, plugin_api  # noqa: E402

BY_TYPE: dict[str, Callable[..., Awaitable[None]]] = {"http": pages, "websocket": sockets, "lifespan": lifespan}


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    reload_if_changed()
    if scope.get("server"):
        allow_own_address(scope["server"][0])
    path, app = scope.get("path", ""), BY_TYPE[scope["type"]]
    if path.startswith("/to/"):
        app = gateway
    elif path in ROUTES and scope["type"] == "http":
        app = plugin_api
    await app(scope, receive, send)
