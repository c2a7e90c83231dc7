"""Rename two models and a choice. Their tables, columns and stored values stay as they are."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("engine", "0004_fill_projects")]
    operations = [
        migrations.AlterModelTable("reading", "engine_reading"),
        migrations.RenameModel("Reading", "UsageRecord"),
        migrations.AlterModelTable("landmark", "engine_landmark"),
        migrations.RenameModel("Landmark", "DistinctiveReply"),
        migrations.AlterField(
            "usagerecord", "session", models.ForeignKey("engine.session", models.CASCADE, related_name="usage_records")
        ),
        migrations.AlterField(
            "incident", "kind", models.CharField(choices=[("refusal", "Declined"), ("fault", "Fault")], max_length=10)
        ),
    ]
