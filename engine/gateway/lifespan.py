"""What a running server does between steps, and when it starts and stops."""

import asyncio
import gc
import logging
import sys
import threading
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError, connection

from engine import search
from engine.archive import db, incidents, trees
from engine.archive.models import Session
from engine.archive.signals import session_changed
from engine.context import catalogue
from engine.gateway import access, client, keys, tokenizer
from engine.gateway.exchange import Receive, Scope, Send
from engine.gateway.threads import work
from engine.operations import billing

log = logging.getLogger(__name__)
CHORE_SECONDS = 2
REUSED_BYTES = 4 << 20
SWITCH_SECONDS = 0.0005  # how long a busy worker may keep the event loop waiting. Python's default is ten times that


async def lifespan(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    sys.setswitchinterval(SWITCH_SECONDS)
    bytes(REUSED_BYTES)  # glibc reuses blocks up to the largest that it has seen freed, and maps larger ones afresh
    await work(access.owner_id)
    await work(keys.remember)
    await work(tokenizer.load, download=False)
    with suppress(DatabaseError):
        await work(billing.price_unpriced, settings.OPTIONS)
    stopping = threading.Event()
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()
    threading.Thread(target=_do_chores, args=[stopping], name="chores", daemon=True).start()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    stopping.set()
    await client.close()
    with suppress(DatabaseError):
        await asyncio.to_thread(_save_what_waits)
    await send({"type": "lifespan.shutdown.complete"})


def _warm_up() -> None:
    catalogue.family_limit("warm-1")
    gc.freeze()  # or each full collection would walk all that was imported, and hold up every stream for 100 ms
    tokenizer.load(download=not settings.OFFLINE)


def _do_chores(stopping: threading.Event) -> None:
    prices = settings.OPTIONS.prices
    while not stopping.wait(CHORE_SECONDS):
        try:
            keys.remember()
            _save_what_waits()
            _drop_forgotten()
            if (options := settings.OPTIONS).prices != prices:
                billing.price_unpriced(options)
                prices = options.prices
            trees.prune()
            search.sweep()
            db.shrink_idle_log()
        except DatabaseError as error:  # the step that met it has shown it
            log.debug("The archive cannot be written: %s", error)
            connection.close()
        except Exception as error:
            incidents.fault("Indexing for search", error)


def _drop_forgotten() -> None:
    for session in trees.drop_forgotten():
        session_changed.send_robust(Session, session=session)


def _save_what_waits() -> None:
    for tree in trees.unsaved():
        try:
            tree.transact(lambda tree: tree.save(touch=False))
        except Session.DoesNotExist:
            trees.drop(tree.session)
    incidents.flush()
