from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("engine", "0013_one_store")]
    operations = [
        migrations.AlterField(
            "note", "user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
        ),
        migrations.AddIndex("note", models.Index(fields=["user", "project"], name="project_notes")),
        migrations.RemoveField("session", "pins"),
        migrations.RemoveField("session", "former_pins"),
        migrations.DeleteModel("ProjectNote"),
        migrations.DeleteModel("ProjectPin"),
    ]
