"""How to connect an agent to this Turnleaf, in commands that work as they are copied."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.access import needs_key, sessions_of
from engine.archive.models import Session
from engine.context.budget import Budget
from engine.gateway import upstreams
from engine.operations.snapshots import session_budget

AGENTS = {"Claude Code": "claude", "Codex": "codex", "opencode": "opencode", "pi": "pi", "dsh": "dsh"}
RECENT_SESSIONS = 200  # whose models are listed


@login_required
def connect_page(request: HttpRequest) -> HttpResponse:
    context = {
        "sizes": _sizes_in_force(request),
        "mistake": settings.OPTIONS_MISTAKE if request.user.is_superuser else "",
        "fallback": settings.OPTIONS.rescue.window_fallback,
        "config_path": settings.HOME / "config.toml" if request.user.is_superuser else "config.toml",
    }
    return render(request, "pages/connect_page.html", context | ways_in(request))


def ways_in(request: HttpRequest) -> dict[str, object]:
    """Make the context of `pages/connect.html`."""
    is_remote = needs_key(request)
    command = "turnleaf" if is_remote else own_command()
    server = shlex.quote(f"{request.scheme}://{request.get_host()}")
    return {
        "agents": AGENTS,
        "upstreams": upstreams.all_upstreams(),
        "needs_key": is_remote,
        "command": command,
        "add": f"TURNLEAF_KEY=KEY turnleaf run --server {server}" if is_remote else f"{command} setup",
    }


def own_command() -> str:
    """Spell the `turnleaf` command so that a new terminal finds this installation and its data."""
    script, found = Path(sys.executable).with_name("turnleaf"), shutil.which("turnleaf")
    # The environment's own folder is on the path only while it is activated, but a link to it lasts.
    is_linked = found and Path(found) != script and Path(found).resolve() == script.resolve()
    command = "turnleaf" if is_linked or not script.exists() else shlex.quote(str(script))
    return f"TURNLEAF_HOME={shlex.quote(str(settings.HOME))} {command}" if "TURNLEAF_HOME" in os.environ else command


def _sizes_in_force(request: HttpRequest) -> list[tuple[Session, Budget]]:
    """List one session of each model that was used lately, with the window that its next step would get."""
    recent = sessions_of(request.user).exclude(model="").order_by("-updated")[:RECENT_SESSIONS]
    by_model = {(session.upstream, session.model): session for session in recent}
    return [(session, session_budget(session)) for session in by_model.values()]
