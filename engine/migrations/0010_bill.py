"""Record whose figure each cost is, which logged calls are billed, and when a session's cache expires."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0009_decode_session_ids"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="cache_seconds",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="last_call",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="subscription",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="cost_source",
            field=models.CharField(blank=True, max_length=8),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="log_key",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="tier",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="written_for_long",
            field=models.IntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["user", "parent_name"], name="sub_agents"),
        ),
        migrations.AddIndex(
            model_name="usagerecord",
            index=models.Index(condition=models.Q(("log_key__isnull", False)), fields=["log_key"], name="logged_calls"),
        ),
    ]
