"""Record which lines are a person's in the versions of notes that release 0.1.0 stored without them."""

from typing import Any

from django.db import migrations


def fill(apps: Any, _: object) -> None:
    notes = apps.get_model("engine", "Note").objects
    for session, name in set(notes.filter(by_model=False).values_list("session_id", "name")):
        text, theirs = "", list[str]()
        for row in notes.filter(session_id=session, name=name).order_by("id"):
            before, text = text, text[: row.shared] + row.text
            if row.by_model:
                continue
            if row.user_lines is None:  # theirs are the lines that are new, and those that were theirs before
                others = {line.strip() for line in before.split("\n")} - {line.strip() for line in theirs}
                row.user_lines = [line for line in text.split("\n") if line.strip() and line.strip() not in others]
                row.save(update_fields=["user_lines"])
            theirs = row.user_lines


class Migration(migrations.Migration):
    dependencies = [("engine", "0005_rename_models")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
