"""Keep what is learned of a model apart for each user and provider key, and drop what was only inferred."""

import time

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models

DAY = 24 * 3600
# An image's greatest side is not among them, since it may have been stated only for requests with many images.
STATED = ("window_tokens", "counts_output", "max_images", "max_image_size")
CEILING = ("ceiling_tokens", "ceiling_counts_output")


def keep_what_was_stated(apps: Apps, schema_editor: object) -> None:
    """Give each stated limit to the one user whose sessions met it. Among several, nobody can tell whose it was."""
    sessions, traits = apps.get_model("engine", "Session").objects, apps.get_model("engine", "ModelTraits").objects
    for limit in apps.get_model("engine", "Limit").objects.all():  # type: ignore[misc]  # only the past has it
        key = {"upstream": limit.upstream, "model": limit.model}
        columns = {"window_tokens": limit.window_tokens, "counts_output": limit.counts_output}
        facts = {name: value for name, value in columns.items() if value} | limit.learned
        until = dict.fromkeys(STATED, int(time.time()) + 7 * DAY) | dict.fromkeys(CEILING, facts.get("ceiling_until"))
        learned = [{"trait": name, "value": facts[name], "until": until[name]} for name in until if name in facts]
        users = set(sessions.filter(**key).values_list("user", flat=True))
        if learned and len(users) == 1:
            traits.create(user_id=users.pop(), learned=learned, **key)


def end_sending_as_it_came(apps: Apps, schema_editor: object) -> None:
    sessions = apps.get_model("engine", "Session").objects
    for pk, mends in sessions.exclude(mends=[]).values_list("pk", "mends"):
        sessions.filter(pk=pk).update(mends=[mend for mend in mends if mend["defect"] != "our_changes"])


class Migration(migrations.Migration):
    dependencies = [("engine", "0006_fill_user_lines"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.AlterModelTable("refusal", "engine_refusal"),
        migrations.RenameModel("Refusal", "ErrorRecord"),
        migrations.AddField("session", "account", models.CharField(blank=True, max_length=16)),
        migrations.CreateModel(
            "ModelTraits",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)),
                ("account", models.CharField(blank=True, max_length=16)),
                ("upstream", models.CharField(max_length=100)),
                ("model", models.CharField(max_length=200)),
                ("learned", models.JSONField(blank=True, default=list)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "upstream", "model", "account"), name="one_traits")
                ]
            },
        ),
        migrations.RunPython(keep_what_was_stated),
        migrations.RunPython(end_sending_as_it_came),
        migrations.DeleteModel("Limit"),
    ]
