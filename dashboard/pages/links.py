"""Addresses of sessions, and the numbers that an address carries."""

from pathlib import PureWindowsPath
from urllib.parse import quote, urlencode

from django.http import HttpRequest

LARGEST = 2**31 - 1  # what an integer column holds


def session_url(name: str, **query: int | str) -> str:
    # A browser takes "." and ".." for folders. No id holds a NUL, so one can shield them.
    segment = quote(f"{name}\0" if name in (".", "..") else name, safe="")
    given = {key: value for key, value in query.items() if value}
    return f"/sessions/{segment}/" + (f"?{urlencode(given)}" if given else "")


def event_url(name: str, seq: int, offset: int = 0, mark: str = "") -> str:
    """The address of an event. With it may go a place in its text, and words to highlight."""
    return f"{session_url(name, seq=seq, offset=offset, mark=mark)}#e{seq}"


def window_url(name: str, number: int) -> str:
    return f"{session_url(name, window=number)}#w{number}"


def export_url(name: str, file_format: str) -> str:
    return f"/api{session_url(name)}export?format={file_format}"


def folder_name(project: str) -> str:
    """The last part of a project's path, which may be a Windows one."""
    return PureWindowsPath(project).name or project


def number_in(request: HttpRequest, key: str) -> int:
    """A query parameter as a whole number, or 0 if it is none."""
    try:
        return min(max(int(request.GET.get(key, "")), 0), LARGEST)
    except ValueError:
        return 0


def project_url(path: str) -> str:
    return f"/projects/?{urlencode({'path': path})}"
