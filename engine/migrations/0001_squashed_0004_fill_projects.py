"""The tables of a new archive, made at once. SQLite would otherwise rebuild a table for each column that is added."""

import django.db.models.deletion
import django.db.models.expressions
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("engine", "0001_initial"),
        ("engine", "0002_keys"),
        ("engine", "0003_projects_costs_and_mends"),
        ("engine", "0004_fill_projects"),
    ]

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("name", models.CharField(max_length=60, primary_key=True, serialize=False)),
                ("value", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255, verbose_name="id")),
                ("anonymous", models.BooleanField(default=False)),
                ("parent_name", models.CharField(blank=True, max_length=255)),
                ("forked_from", models.CharField(blank=True, max_length=255)),
                ("continued_from", models.CharField(blank=True, max_length=255)),
                ("project", models.CharField(blank=True, max_length=500)),
                ("title", models.CharField(blank=True, max_length=200)),
                ("titled", models.BooleanField(default=False)),
                ("agent", models.CharField(blank=True, max_length=40)),
                ("upstream", models.CharField(blank=True, max_length=100)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("managed", models.BooleanField(default=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated", models.DateTimeField(default=django.utils.timezone.now)),
                ("version", models.BigIntegerField(default=0)),
                ("last_seq", models.IntegerField(default=0)),
                ("head", models.IntegerField(default=0)),
                ("head_key", models.BigIntegerField(default=0)),
                ("head_call", models.BigIntegerField(default=0)),
                ("system_hash", models.BigIntegerField(default=0)),
                ("window_no", models.IntegerField(default=1)),
                ("history_tool", models.CharField(default="ctx_history", max_length=40)),
                ("notes_tool", models.CharField(default="ctx_notes", max_length=40)),
                ("pins", models.JSONField(blank=True, default=list)),
                ("former_pins", models.JSONField(blank=True, default=list)),
                ("used_tokens", models.IntegerField(default=0)),
                ("window_tokens", models.IntegerField(default=0)),
                ("window_source", models.CharField(blank=True, max_length=12)),
                ("cap_tokens", models.IntegerField(default=0)),
                ("cap_source", models.CharField(blank=True, max_length=12)),
                ("band", models.CharField(default="quiet", max_length=8)),
                ("system_tokens", models.IntegerField(default=0)),
                ("tools_tokens", models.IntegerField(default=0)),
                ("message_tokens", models.IntegerField(default=0)),
                ("result_tokens", models.IntegerField(default=0)),
                ("spare_tokens", models.IntegerField(default=0)),
                ("scale", models.FloatField(default=1.0)),
                ("reported_tokens", models.IntegerField(default=0)),
                ("reported_own", models.IntegerField(default=0)),
                ("budget_tokens", models.IntegerField(blank=True, null=True)),
                ("header_budget", models.IntegerField(blank=True, null=True)),
                ("calls", models.IntegerField(default=0)),
                ("unpriced_calls", models.IntegerField(default=0)),
                ("cost_usd", models.FloatField(blank=True, null=True)),
                ("whole_cost_usd", models.FloatField(blank=True, null=True)),
                ("truncated", models.BooleanField(default=False)),
                ("hopeless", models.BigIntegerField(default=0)),
                ("handed_tokens", models.IntegerField(default=0)),
                ("refused_tokens", models.IntegerField(default=0)),
                ("thoughts_after", models.IntegerField(default=0)),
                ("mends", models.JSONField(blank=True, default=list)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "session",
                "verbose_name_plural": "sessions",
            },
        ),
        migrations.CreateModel(
            name="Upstream",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("url", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="IndexMark",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="index_mark",
                        serialize=False,
                        to="engine.session",
                    ),
                ),
                ("seq", models.IntegerField(default=0)),
                ("chars", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("refusal", "Refusal"), ("fault", "Fault")], max_length=10)),
                ("text", models.TextField()),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incidents",
                        to="engine.session",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.IntegerField()),
                ("parent", models.IntegerField()),
                ("window", models.IntegerField()),
                ("role", models.CharField(max_length=12)),
                ("kind", models.CharField(max_length=12)),
                ("tag", models.CharField(blank=True, max_length=12)),
                ("topic", models.TextField(blank=True)),
                ("call_id", models.TextField(blank=True)),
                ("name", models.TextField(blank=True)),
                ("failed", models.BooleanField()),
                ("tokens", models.IntegerField()),
                ("media_tokens", models.IntegerField()),
                ("time", models.FloatField()),
                ("key", models.BigIntegerField()),
                ("seal", models.BigIntegerField()),
                ("checksum", models.BigIntegerField()),
                ("body", models.BinaryField()),
                ("extra", models.BinaryField()),
                ("media", models.BinaryField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="engine.session",
                    ),
                ),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
            },
        ),
        migrations.CreateModel(
            name="IndexSegment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("shards", models.BigIntegerField()),
                ("size", models.IntegerField()),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.session"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexShard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("body", models.BinaryField()),
                (
                    "segment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.indexsegment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(blank=True, max_length=100, verbose_name="label")),
                ("hash", models.CharField(max_length=64, unique=True)),
                ("start", models.CharField(blank=True, max_length=12, verbose_name="starts with")),
                ("form", models.UUIDField(null=True, unique=True)),
                ("issued", models.DateTimeField(default=django.utils.timezone.now, verbose_name="issued")),
                ("revoked", models.DateTimeField(null=True, verbose_name="revoked")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL, verbose_name="user"
                    ),
                ),
            ],
            options={
                "verbose_name": "key",
                "verbose_name_plural": "keys",
            },
        ),
        migrations.CreateModel(
            name="Landmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.BigIntegerField(db_index=True)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.session"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Limit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("upstream", models.CharField(max_length=100)),
                ("model", models.CharField(max_length=200)),
                ("window_tokens", models.IntegerField(default=0)),
                ("counts_output", models.BooleanField(default=False)),
                ("refuses_tools", models.BooleanField(default=False)),
                ("learned", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("upstream", "model"), name="one_limit")],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(default="notes", max_length=100)),
                ("shared", models.IntegerField(default=0)),
                ("text", models.TextField(blank=True)),
                ("at", models.IntegerField()),
                ("place", models.IntegerField(blank=True, null=True)),
                ("user_lines", models.JSONField(blank=True, null=True)),
                ("by_model", models.BooleanField(default=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="engine.session"
                    ),
                ),
            ],
            options={
                "verbose_name": "note",
                "verbose_name_plural": "notes",
            },
        ),
        migrations.CreateModel(
            name="ProjectNote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=500)),
                ("name", models.CharField(default="notes", max_length=100)),
                ("text", models.TextField()),
                ("user_lines", models.JSONField(default=list)),
                ("updated", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "project note",
                "verbose_name_plural": "project notes",
            },
        ),
        migrations.CreateModel(
            name="ProjectPin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=500)),
                ("text", models.TextField()),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "verbose_name": "project pin",
                "verbose_name_plural": "project pins",
            },
        ),
        migrations.CreateModel(
            name="Prompt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.BigIntegerField()),
                ("body", models.BinaryField()),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PromptUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.BigIntegerField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="prompt_uses",
                        to="engine.session",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.IntegerField()),
                ("window", models.IntegerField()),
                ("estimated", models.IntegerField()),
                ("input", models.IntegerField(null=True)),
                ("output", models.IntegerField(default=0)),
                ("cached", models.IntegerField(default=0)),
                ("system_hash", models.BigIntegerField(default=0)),
                ("tools_hash", models.BigIntegerField(default=0)),
                ("time", models.FloatField()),
                ("aside", models.BooleanField(default=False)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("written", models.IntegerField(default=0)),
                ("cost_usd", models.FloatField(null=True)),
                ("whole_input", models.IntegerField(default=0)),
                ("whole_cost_usd", models.FloatField(null=True)),
                ("cache_break", models.CharField(blank=True, max_length=12)),
                ("missed", models.IntegerField(default=0)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="readings", to="engine.session"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Refusal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.IntegerField()),
                ("window", models.IntegerField()),
                ("model", models.CharField(max_length=301)),
                ("side", models.BooleanField(default=False)),
                ("status", models.IntegerField(null=True)),
                ("error", models.TextField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("mended", "Mended"),
                            ("stepped_back", "Stepped Back"),
                            ("rescued", "Rescued"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="refusals", to="engine.session"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rescue",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cause", models.CharField(max_length=20)),
                ("error", models.TextField(blank=True)),
                ("steps", models.JSONField(default=list)),
                ("ok", models.BooleanField()),
                ("tokens_before", models.IntegerField()),
                ("tokens_after", models.IntegerField()),
                ("window_tokens", models.IntegerField()),
                ("window_no", models.IntegerField(null=True)),
                ("receipt", models.TextField()),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rescues", to="engine.session"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Window",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("at", models.IntegerField()),
                ("cut", models.IntegerField()),
                ("first", models.JSONField(default=list)),
                ("newest", models.JSONField(default=list)),
                ("pointers", models.JSONField(default=list)),
                ("excerpts", models.JSONField(default=list)),
                ("body", models.BinaryField()),
                ("trigger", models.CharField(max_length=20)),
                ("previous", models.IntegerField()),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("receipt", models.TextField(blank=True)),
                ("archived_events", models.IntegerField(default=0)),
                ("archived_tokens", models.IntegerField(default=0)),
                ("tokens_before", models.IntegerField(default=0)),
                ("tokens_after", models.IntegerField(default=0)),
                ("redactions", models.JSONField(default=dict)),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="windows",
                        to="engine.session",
                    ),
                ),
            ],
            options={
                "verbose_name": "window",
                "verbose_name_plural": "windows",
            },
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["user", "-updated"], name="recent_sessions"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["user", "project"], name="projects"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["head_key"], name="heads"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["head_call"], name="head_landmarks"),
        ),
        migrations.AddConstraint(
            model_name="session",
            constraint=models.UniqueConstraint(fields=("user", "name"), name="one_session"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(condition=models.Q(("key__gt", 0)), fields=["key"], name="forks"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(
                    models.Q(
                        (
                            "parent",
                            django.db.models.expressions.CombinedExpression(models.F("seq"), "-", models.Value(1)),
                        ),
                        _negated=True,
                    ),
                    ("topic", "rewritten"),
                    _connector="OR",
                ),
                fields=["session"],
                name="branchings",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("session", "seq"), name="one_event"),
        ),
        migrations.AddConstraint(
            model_name="indexshard",
            constraint=models.UniqueConstraint(fields=("segment", "number"), name="one_shard"),
        ),
        migrations.AddConstraint(
            model_name="projectnote",
            constraint=models.UniqueConstraint(fields=("user", "project", "name"), name="one_project_note"),
        ),
        migrations.AddConstraint(
            model_name="prompt",
            constraint=models.UniqueConstraint(fields=("user", "hash"), name="one_prompt"),
        ),
        migrations.AddConstraint(
            model_name="promptuse",
            constraint=models.UniqueConstraint(fields=("session", "hash"), name="one_prompt_use"),
        ),
        migrations.AddConstraint(
            model_name="window",
            constraint=models.UniqueConstraint(fields=("session", "number"), name="one_window"),
        ),
    ]
