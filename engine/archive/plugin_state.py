"""What a session's row keeps about the plugin that works in it: its duties, and what it has yet to do."""

import time
from enum import StrEnum

import msgspec
from msgspec import Struct

from engine.archive.models import Session
from engine.context.events import Trigger

LEASE_SECONDS = 600  # a plugin that has been silent for longer is taken to be gone


class Duty(StrEnum):
    """A job that is either a plugin's or the gateway's, and never both."""

    TOOLS = "tools"
    REMINDERS = "reminders"
    WINDOWS = "windows"


class Wish(Struct, frozen=True):
    """A rollover that was asked for, and waits for the agent's next step. It lapses with its window."""

    window: int
    trigger: Trigger
    focus: str = ""


class PluginState(Struct, frozen=True, omit_defaults=True):
    """The defaults are those of a session without a plugin."""

    heard: float = 0  # to within a minute, so that a poll writes nothing
    duties: tuple[Duty, ...] = ()
    gateway: bool = False  # the session's requests go through the gateway, which is then its source
    splices: bool = False  # the agent keeps its whole history, and the plugin puts the window in its place
    window_tokens: int = 0  # these two as the agent has them
    compacts_at: int = 0
    wish: Wish | None = None
    told: dict[str, int] = {}  # the live window's reminders by id, each with the last seq from before it was given
    shown: tuple[str, ...] = ()  # the ids of the newest notices that the person has seen

    @property
    def is_alone(self) -> bool:
        """Whether there is a plugin, and no gateway that could change a request."""
        return bool(self.heard) and not self.gateway

    @property
    def has_opener(self) -> bool:
        """Whether Turnleaf can open a window by some door."""
        return not self.is_alone or Duty.WINDOWS in self.duties

    @property
    def has_lapsed(self) -> bool:
        return time.time() - self.heard > LEASE_SECONDS


def plugin_of(session: Session) -> PluginState:
    return msgspec.convert(session.plugin, PluginState)


def update(session: Session, **changes: object) -> None:
    """Change some fields of a session's `PluginState`."""
    state = msgspec.structs.replace(plugin_of(session), **changes)
    session.set_plugin(msgspec.json.decode(msgspec.json.encode(state)))


def note_gateway(session: Session, *, is_loaded: bool) -> None:
    """Record that a request came through the gateway. That takes over from a plugin which shows no sign of life."""
    update(session, gateway=True)
    if plugin_of(session).has_lapsed and not is_loaded:
        update(session, duties=(), window_tokens=0, compacts_at=0)


def wish_of(session: Session) -> Wish | None:
    wish = plugin_of(session).wish
    return wish if wish and wish.window == session.window_no else None
