"""When each agent's plugin was last heard from, which is how `turnleaf doctor` knows that it really loads."""

from django.db.models import QuerySet
from django.utils import timezone

from engine.archive import db
from engine.archive.compression import printable
from engine.archive.models import PluginContact


def note(user_id: int, agent: str, **versions: str) -> None:
    """Record that a plugin has just called, with `agent_version` and `plugin_version` where it gave them."""
    values = {"heard": timezone.now(), **{name: printable(text) for name, text in versions.items()}}
    with db.writing():
        PluginContact.objects.update_or_create(values, user_id=user_id, agent=agent)


def last_heard(user_id: int) -> QuerySet[PluginContact]:
    return PluginContact.objects.filter(user_id=user_id).order_by("agent")
