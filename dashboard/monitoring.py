"""`/metrics`, for Prometheus."""

import os
from collections.abc import Iterator
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from dashboard.access import is_owners
from engine.archive.models import Session
from engine.context.budget import Band
from engine.gateway.metrics import OWN

WORKERS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the variable that makes each worker keep its counts in a file
ACTIVE = timedelta(hours=1)


class Archive:
    """What every server reads alike from the database."""

    def collect(self) -> Iterator[Metric]:
        active = Session.objects.filter(updated__gt=timezone.now() - ACTIVE)
        try:
            counts = dict(active.values_list("band").annotate(Count("id")))
        except DatabaseError:
            counts = None
        yield GaugeMetricFamily("turnleaf_database_up", "Whether the database answers.", int(counts is not None))
        if counts is not None:
            sessions = GaugeMetricFamily("turnleaf_sessions", "Sessions active in the last hour.", labels=["band"])
            for band in Band:
                sessions.add_metric([band], counts.get(band, 0))
            yield sessions


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the Prometheus metrics to the owner.

    The token is judged without the database, since a scrape matters most while that is down.
    """
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and is_owners(token) if scheme else request.user.is_superuser):
        advice = "Send the owner's token as `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(advice, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(MultiProcessCollector(None) if WORKERS_FOLDER in os.environ else OWN)  # type: ignore[no-untyped-call]
    registry.register(Archive())
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)
