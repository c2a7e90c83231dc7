"""Putting an edit of config.toml into force in a running server."""

import logging
import time
from contextlib import suppress

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from config.options import Environment, read_options, with_upstreams
from config.sections import Config
from engine.archive import incidents

log = logging.getLogger(__name__)
SAVING_SECONDS = 1  # an editor empties the file before it writes it

_read: tuple[int, int, int] | None = None  # the inode, size and time of the version that was read last


def reload_if_changed() -> None:
    """Read config.toml again if it has changed. While it is missing or has a mistake, the settings stay as they are."""
    global _read
    path = settings.HOME / "config.toml"
    with suppress(OSError):
        stat = path.stat()
        version = stat.st_ino, stat.st_size, stat.st_mtime_ns
        if version == _read or (not stat.st_size and abs(time.time() - stat.st_mtime) < SAVING_SECONDS):
            return
        is_first, _read = _read is None, version
        try:
            options = with_upstreams(read_options(path, quietly=is_first), Environment.read().upstreams)
        except ImproperlyConfigured as mistake:
            settings.OPTIONS_MISTAKE = str(mistake)
            incidents.fault("Loading the edited settings", ValueError(f"The earlier ones stay in force. {mistake}"))
        else:
            settings.OPTIONS_MISTAKE = ""
            _put_in_force(options)


def _put_in_force(options: Config) -> None:
    if options == settings.OPTIONS:
        return
    hosts = list(settings.ALLOWED_HOSTS)
    for host in settings.OPTIONS.server.allowed_hosts:
        hosts.remove(host)
    settings.ALLOWED_HOSTS = [*hosts, *options.server.allowed_hosts]
    settings.OPTIONS, settings.LANGUAGE_CODE = options, options.server.language
    logging.getLogger("engine").setLevel(logging.DEBUG if options.rescue.debug else logging.INFO)
    log.warning("config.toml has changed, and its settings are in force.")
