"""The two sockets: one for signed-in pages, and one for buttons on any origin."""

import asyncio
import io
from typing import Annotated, Any, NoReturn, TypedDict
from urllib.parse import urlsplit

import msgspec
from channels.db import database_sync_to_async
from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.utils import translation

from dashboard.access import is_local, sessions_of, user_for, widget_user
from dashboard.api.operations import button_state
from dashboard.live.notices import courier, group_of
from engine.archive.sessions import owner, stored_name

MALFORMED, REFUSED = 4400, 4401  # close codes


class Changed(TypedDict):
    sessions: list[str]


class Watch(msgspec.Struct):
    """What the buttons of one page ask for. Each such message replaces the one before."""

    sessions: Annotated[frozenset[str], msgspec.Meta(max_length=1000)]
    token: str = ""
    language: Annotated[str, msgspec.Meta(max_length=35)] = "en"


class Follower(AsyncJsonWebsocketConsumer):
    """A socket that hears of changes to one user's sessions."""

    async def dispatch(self, message: Any) -> None:
        """Handle a message, and leave the group however the socket ends, or its notices would pile up unread."""
        try:
            await super().dispatch(message)
        except Exception:
            await self._leave()
            raise

    @property
    def handshake(self) -> ASGIRequest:
        return ASGIRequest({**self.scope, "method": "GET"}, io.BytesIO())

    async def follow(self, user: User) -> None:
        courier.socket_loop = asyncio.get_running_loop()
        await self._leave()
        self.groups = [group_of(user.pk)]
        await self.channel_layer.group_add(self.groups[0], self.channel_name)

    async def hang_up(self, code: int, reason: str) -> NoReturn:
        """Close and stop at once, so that a waiting notice is not sent to a closed socket."""
        await self.close(code, reason)
        raise StopConsumer

    async def _leave(self) -> None:
        for group in self.groups:
            await self.channel_layer.group_discard(group, self.channel_name)


class PageSocket(Follower):
    async def connect(self) -> None:
        if self._is_same_origin() and (user := await self._user()):
            await self.follow(user)
            await self.accept()
        else:
            await self.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **_: object) -> None:
        """A page has nothing to say."""

    async def changed(self, notice: Changed) -> None:
        """Pass a notice on. One that names no session only asks whether the sign-in still holds."""
        if not await self._user():
            await self.hang_up(REFUSED, "Signed out.")
        for name in notice["sessions"]:
            await self.send_json({"session": name})

    def _is_same_origin(self) -> bool:
        """Whether one of our own pages opened the socket.

        The port counts too, since a browser sends our cookie from every port of the host.
        """
        request = self.handshake
        try:
            return urlsplit(request.headers.get("origin", "")).netloc == request.get_host()
        except (DisallowedHost, ValueError):
            return False

    @database_sync_to_async
    def _user(self) -> User | None:
        request = self.handshake
        request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        user = auth.get_user(request)
        return user if isinstance(user, User) else None


class ButtonSocket(Follower):
    """The socket that keeps a button up to date. It ignores cookies, and says no more than /api/state."""

    watch = Watch(frozenset())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **_: object) -> None:
        if text_data == "ping":  # a page's script cannot send the protocol's own
            await self.send("pong")
            return
        try:
            self.watch = msgspec.json.decode(text_data or "", type=Watch)
        except (msgspec.DecodeError, RecursionError):
            await self.hang_up(MALFORMED, 'Send {"token": "…", "sessions": ["ID"]}, with up to 1,000 sessions.')
        if user := await self._user():
            await self.follow(user)
        await self._push(self.watch.sessions)

    async def changed(self, notice: Changed) -> None:
        changed = set(notice["sessions"])
        if names := frozenset(name for name in self.watch.sessions if stored_name(name) in changed):
            await self._push(names)

    async def _push(self, names: frozenset[str]) -> None:
        if not (user := await self._user()):
            await self.hang_up(REFUSED, "The token is not valid.")
        for state in await self._states(user, names):
            await self.send_json(state)

    @database_sync_to_async
    def _user(self) -> User | None:
        if token := self.watch.token:
            return widget_user(token) or user_for(token)
        return owner() if is_local(self.handshake) else None

    @database_sync_to_async
    def _states(self, user: User, names: frozenset[str]) -> list[object]:
        found = {row.name: row for row in sessions_of(user).filter(name__in=map(stored_name, names))}
        language = self.watch.language if self.watch.language in dict(settings.LANGUAGES) else "en"
        with translation.override(language):
            states = {name: button_state(found.get(stored_name(name))) for name in names}
        return [{"session": name, "state": state.model_dump()} for name, state in states.items()]
