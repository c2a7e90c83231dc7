"""The providers that the gateway may reach: the configured ones, and those that `turnleaf run` found."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.db import DatabaseError

from engine.archive import db
from engine.archive.models import Upstream
from engine.context.identity import hashed


def all_upstreams() -> dict[str, str]:
    """Return each upstream's base URL by its name."""
    configured: dict[str, str] = settings.OPTIONS.upstreams
    return configured | {name: url for name, url in registered().items() if name not in configured}


def registered() -> dict[str, str]:
    """Return those that `turnleaf run` found. While the database is away, the configured ones still work (law 7)."""
    with suppress(DatabaseError):
        return dict(Upstream.objects.values_list("name", "url"))
    return {}


def register(url: str) -> str:
    """Store a base URL, and return the name under which a running server reaches it."""
    # Only the row decides, since a running server may have been started with other flags than this process.
    name = re.sub(r"[^\w.-]", "-", urlsplit(url).hostname or "")[:80] + f"-{hashed(url) % (1 << 32):08x}"
    with db.writing():
        Upstream.objects.get_or_create(name=name, defaults={"url": url})
    return name


def path_to(url: str) -> str | None:
    """Find the closest upstream that leads to a base URL, and return its name with the rest of that URL."""
    leading = [(base, name) for name, base in all_upstreams().items() if f"{url}/".startswith(f"{base}/")]
    return next((name + url.removeprefix(base) for base, name in sorted(leading, reverse=True)), None)
