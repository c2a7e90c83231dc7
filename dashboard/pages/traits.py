"""What the engine page says of a model's learned traits."""

import time

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext_lazy as _

from engine.archive.models import Limit

FLAGS = {
    "counts_output": _("counts max_tokens"),
    "refuses_tools": _("refuses tools"),
    "refuses_added_tools": _("refuses added tools"),
    "refuses_briefing": _("refuses the briefing"),
    "refuses_reminders": _("refuses reminders"),
    "binds_thinking": _("binds thinking to the prompt"),
    "needs_reasoning_field": _("wants its reasoning back"),
    "refuses_thoughts": _("refuses restored thinking"),
    "thinking_leads": _("wants each turn to start with thinking"),
}
AMOUNTS = {
    "bound_tokens": _("window of about %s tokens"),
    "ceiling_tokens": _("account allows %s tokens a request"),
    "max_images": _("at most %s images"),
    "max_image_size": _("images up to %s bytes"),
    "max_image_side": _("images up to %s pixels a side"),
}
LAPSES = {"bound_tokens": "bound_until", "ceiling_tokens": "ceiling_until"}
UNLISTED = {"window_tokens", "bound_refused", "ceiling_counts_output", *LAPSES.values()}  # part of another's wording


def worded(limit: Limit) -> list[str]:
    """List what is known of a model beside its stated window. A trait with no wording here goes by its name."""
    facts = limit.facts
    lapsed = {name for name, until in LAPSES.items() if int(str(facts.get(until, 0))) < time.time()}
    return [_trait(name, value) for name, value in facts.items() if name not in UNLISTED | lapsed]


def _trait(name: str, value: object) -> str:
    if name == "max_images" and not value:
        return str(_("reads no images"))
    if name in AMOUNTS:
        return AMOUNTS[name] % intcomma(str(value))
    words = str(FLAGS.get(name, name.replace("_", " ")))
    return words if value is True else f"{words}: {_('no') if value is False else value}"
