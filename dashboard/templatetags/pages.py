"""Filters and tags for the pages."""

from datetime import UTC, datetime

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.pages import days, links, markup, words
from engine.archive.compression import printable
from engine.context.authorship import Line, attributed
from engine.context.events import Note
from engine.operations.billing import dollars
from engine.operations.receipts import step_line

register = template.Library()
for function in (links.session_url, links.window_url, words.word, words.short, words.percent, printable, step_line):
    register.filter(function)
register.filter(links.export_url)
register.filter(links.folder_name)
register.filter(days.day_name)
register.filter(dollars)
register.filter(markup.plain)
register.filter(markup.marked)
register.simple_tag(links.event_url)


@register.filter
def ago(moment: datetime | float) -> SafeString:
    """A time that pages.js rewrites for the reader's own clock."""
    when = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    return format_html(
        '<time datetime="{}">{}</time>', when.isoformat(timespec="seconds"), f"{when:%Y-%m-%d %H:%M} UTC"
    )


@register.simple_tag(takes_context=True)
def transcript_url(
    context: template.Context, start: int = 0, seq: int = 0, at: int = 0, brief: bool | None = None
) -> str:
    """The address of another page of the conversation, in the same branch and view unless told otherwise."""
    shown = context["transcript"]
    view = "brief" if (shown.brief if brief is None else brief) else ""
    place = {"seq": seq, "from": start, "at": at}
    address = links.session_url(context["session"].name, view=view, branch=shown.branch, **place)
    return f"{address}#transcript"


@register.filter
def note_lines(note: Note) -> list[Line]:
    return attributed(note.text, note.user_lines)
