import django.db.models.deletion
import django.db.models.expressions
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0002_keys"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Landmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.BigIntegerField(db_index=True)),
            ],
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
            ],
            options={
                "verbose_name": "project pin",
                "verbose_name_plural": "project pins",
            },
        ),
        migrations.CreateModel(
            name="PromptUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.BigIntegerField()),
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
            ],
        ),
        migrations.AddField(
            model_name="key",
            name="form",
            field=models.UUIDField(null=True, unique=True),
        ),
        migrations.AddField(
            model_name="key",
            name="start",
            field=models.CharField(blank=True, max_length=12, verbose_name="starts with"),
        ),
        migrations.AddField(
            model_name="limit",
            name="learned",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="note",
            name="place",
            field=models.IntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="note",
            name="shared",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="note",
            name="user_lines",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="reading",
            name="aside",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="reading",
            name="cache_break",
            field=models.CharField(blank=True, max_length=12),
        ),
        migrations.AddField(
            model_name="reading",
            name="cost_usd",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="reading",
            name="missed",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="reading",
            name="model",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="reading",
            name="whole_cost_usd",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="reading",
            name="whole_input",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="reading",
            name="written",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="budget_tokens",
            field=models.IntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="calls",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="cap_source",
            field=models.CharField(blank=True, max_length=12),
        ),
        migrations.AddField(
            model_name="session",
            name="cap_tokens",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="continued_from",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="session",
            name="cost_usd",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="former_pins",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="session",
            name="header_budget",
            field=models.IntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="mends",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="session",
            name="pins",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="session",
            name="project",
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AddField(
            model_name="session",
            name="refused_tokens",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="system_hash",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="unpriced_calls",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="whole_cost_usd",
            field=models.FloatField(blank=True, null=True),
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
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["user", "project"], name="projects"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["head_call"], name="head_landmarks"),
        ),
        migrations.AddField(
            model_name="landmark",
            name="session",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.session"),
        ),
        migrations.AddField(
            model_name="projectnote",
            name="user",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="projectpin",
            name="user",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name="promptuse",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="prompt_uses",
                to="engine.session",
            ),
        ),
        migrations.AddField(
            model_name="refusal",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="refusals", to="engine.session"
            ),
        ),
        migrations.AddConstraint(
            model_name="projectnote",
            constraint=models.UniqueConstraint(fields=("user", "project", "name"), name="one_project_note"),
        ),
        migrations.AddConstraint(
            model_name="promptuse",
            constraint=models.UniqueConstraint(fields=("session", "hash"), name="one_prompt_use"),
        ),
    ]
