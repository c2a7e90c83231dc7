"""Decode the session ids that came as UTF-8 in a header, and were stored as if they were Latin-1."""

from django.apps.registry import Apps
from django.db import migrations

REFERENCES = ("parent_name", "forked_from", "continued_from")


def decode_ids(apps: Apps, schema_editor: object) -> None:
    """Rename each such session. If its log was imported under the right id too, it gets a number after that."""
    sessions = apps.get_model("engine", "Session").objects
    for pk, user, garbled in list(sessions.values_list("pk", "user", "name")):
        try:
            name = garbled.encode("latin-1").decode()
        except UnicodeError:
            continue
        if name != garbled:
            own = sessions.filter(user=user)
            name = f"{name[:240]} ({pk})" if own.filter(name=name).exists() else name
            for column in ("name", *REFERENCES):
                own.filter(**{column: garbled}).update(**{column: name})


class Migration(migrations.Migration):
    dependencies = [("engine", "0008_plugins")]
    operations = [migrations.RunPython(decode_ids)]
