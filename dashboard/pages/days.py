"""The reader's calendar. `pages.js` names the browser's time zone in a cookie."""

from datetime import UTC, date, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.http import HttpRequest
from django.utils.formats import date_format
from django.utils.translation import gettext as _

ZONE_COOKIE = "turnleaf_zone"
YEARS = range(1970, 9999)


def zone_of(request: HttpRequest) -> tzinfo:
    try:
        return ZoneInfo(request.COOKIES.get(ZONE_COOKIE, ""))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def day_in(request: HttpRequest, key: str = "day") -> date | None:
    """Read a parameter such as `?day=2026-12-24`."""
    try:
        day = date.fromisoformat(request.GET.get(key, ""))
    except ValueError:
        return None
    return day if day.year in YEARS else None


def day_name(day: date, today: date) -> str:
    return {0: _("Today"), 1: _("Yesterday")}.get((today - day).days) or date_format(day, "DATE_FORMAT")
