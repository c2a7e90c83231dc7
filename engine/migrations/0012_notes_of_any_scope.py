import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

CASCADE = django.db.models.deletion.CASCADE


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0011_correct_imported_costs"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.AddField(
            "note", "user", models.ForeignKey(settings.AUTH_USER_MODEL, CASCADE, db_index=False, null=True)
        ),
        migrations.AlterField(
            "note", "session", models.ForeignKey("engine.session", CASCADE, "notes", null=True, blank=True)
        ),
        migrations.AlterField("note", "at", models.IntegerField(default=0)),
        migrations.AddField("note", "project", models.CharField(blank=True, max_length=500)),
        migrations.AddField("note", "origin", models.CharField(blank=True, max_length=255)),
        migrations.AddField("note", "providers", models.JSONField(blank=True, default=list)),
        migrations.AddField("session", "providers", models.JSONField(blank=True, default=list)),
        migrations.AddField("session", "folder", models.CharField(blank=True, max_length=500)),
        migrations.AddField("session", "branch", models.CharField(blank=True, max_length=255)),
        migrations.AddField("window", "memory", models.JSONField(blank=True, null=True)),
        migrations.CreateModel(
            name="Repository",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=500)),
                ("first_commit", models.CharField(max_length=64)),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, CASCADE, db_index=False)),
            ],
            options={
                "verbose_name_plural": "repositories",
                "constraints": [models.UniqueConstraint(fields=("user", "project"), name="one_repository")],
            },
        ),
    ]
