"""What the engine page says of a model's learned traits."""

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext_lazy as _

from engine.archive.models import ModelTraits

FLAGS = {
    "counts_output": _("counts max_tokens"),
    "refuses_tools": _("refuses tools"),
    "refuses_added_tools": _("refuses added tools"),
    "refuses_briefing": _("refuses the briefing"),
    "refuses_reminders": _("refuses reminders"),
    "refused_window": _("takes the history only as the agent sends it"),
    "needs_guessed_mends": _("refuses a block without saying so"),
    "binds_thinking": _("binds thinking to the prompt"),
    "needs_reasoning_field": _("wants its reasoning back"),
    "refuses_thoughts": _("refuses restored thinking"),
    "thinking_leads": _("wants each turn to start with thinking"),
}
AMOUNTS = {
    "served_tokens": _("served with %s tokens"),
    "bound_tokens": _("window of about %s tokens"),
    "ceiling_tokens": _("account allows %s tokens a request"),
    "max_images": _("at most %s images"),
    "max_image_size": _("images up to %s bytes"),
    "max_image_side": _("images up to %s pixels a side"),
    "max_size_of_many": _("among many, images up to %s bytes"),
    "max_side_of_many": _("among many, images up to %s pixels a side"),
}
UNLISTED = {"window_tokens", "bound_refused", "ceiling_counts_output", "many_images"}  # part of another's wording


def worded(traits: ModelTraits) -> list[str]:
    """List what is known of a model beside its stated window, and say what is only one session's guess."""
    lessons = (lesson for lesson in traits.lessons if lesson.trait not in UNLISTED)
    said = ((_trait(lesson.trait, lesson.value), lesson.session) for lesson in lessons)
    return list(dict.fromkeys(_("%s (a guess, for one session)") % words if own else words for words, own in said))


def _trait(name: str, value: int) -> str:
    if name == "max_images" and not value:
        return str(_("reads no images"))
    if name in AMOUNTS:
        return AMOUNTS[name] % intcomma(str(value))
    words = str(FLAGS.get(name, name.replace("_", " ")))
    return words if value else _("%s: no") % words
