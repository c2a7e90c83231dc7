"""Filters and tags for the pages."""

import re
from datetime import UTC, datetime

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.pages import links, words
from engine.archive.compression import printable
from engine.operations.receipts import step_line

MARKED_WORDS = 20

register = template.Library()
for function in (links.session_url, links.window_url, words.word, words.short, words.percent, printable, step_line):
    register.filter(function)
register.simple_tag(links.event_url)
register.simple_tag(words.speaker)


@register.filter
def ago(moment: datetime | float) -> SafeString:
    """A time that pages.js rewrites for the reader's own clock."""
    when = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    return format_html(
        '<time datetime="{}">{}</time>', when.isoformat(timespec="seconds"), f"{when:%Y-%m-%d %H:%M} UTC"
    )


@register.filter
def marked(snippet: str, query: str) -> SafeString:
    """A snippet with the query's words highlighted."""
    terms = re.findall(r"\w{2,}|[^\W\x00-\x7f]", query)[:MARKED_WORDS]
    pattern = "|".join(sorted(terms, key=len, reverse=True)) or "(?!)"
    pieces = re.split(f"({pattern})", printable(snippet), flags=re.IGNORECASE)
    return format_html_join(
        "", "{}", ([format_html("<mark>{}</mark>", p) if i % 2 else p] for i, p in enumerate(pieces))
    )
