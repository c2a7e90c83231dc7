"""The threads that do a step's work, so that the event loop only moves bytes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import connections
from django.utils import translation

from engine.archive import trees

P = ParamSpec("P")
T = TypeVar("T")

_pool = ThreadPoolExecutor(8, "step")


def work(job: Callable[P, T], *args: P.args, **options: P.kwargs) -> asyncio.Future[T]:
    """Run a job on a worker thread. It runs to its end, even if the agent hangs up and nothing waits for it."""
    return asyncio.shield(asyncio.wrap_future(_pool.submit(_run, partial(job, *args, **options))))


def _run(job: Callable[[], T]) -> T:
    connection = connections["default"]
    if connection.connection is not None and not connection.is_usable():  # PostgreSQL has restarted since the last job
        connection.close()
    translation.activate(settings.LANGUAGE_CODE)  # which may have changed since the start
    try:
        return job()
    finally:
        trees.prune()
        if connection.errors_occurred:
            connection.close()  # the next job connects afresh
