"""Give stored sessions their project, where their agent's own text names a folder, and empty the search index."""

from typing import Any

from django.db import migrations

from engine.agents.folders import stated_folder
from engine.archive.compression import unpack
from engine.archive.projects import OPENING_EVENTS, project_of


def fill(apps: Any, _: object) -> None:
    sessions, prompts = apps.get_model("engine", "Session").objects, apps.get_model("engine", "Prompt").objects
    for session in sessions.filter(project="").order_by("id"):  # so a parent comes before its sub-agents
        system = prompts.filter(
            user_id=session.user_id, hash__in=session.readings.order_by("id").values("system_hash")[:1]
        )
        opening = session.events.filter(seq__lte=OPENING_EVENTS, kind="text", role__in=("system", "user"))
        own = opening.exclude(role="user", tag="").order_by("seq")
        bodies = [*system.values_list("body", flat=True), *own.values_list("body", flat=True)]
        if folder := stated_folder(session.agent, map(unpack, bodies)):
            project = project_of(folder, session.user_id)
        else:
            parent = sessions.filter(user_id=session.user_id, name=session.parent_name).first()
            project = parent.project if parent else ""
        sessions.filter(pk=session.pk).update(project=project)


class Migration(migrations.Migration):
    dependencies = [("engine", "0003_projects_costs_and_mends")]
    operations = [
        migrations.RunPython(fill, migrations.RunPython.noop),
        # The search index has a new layout. The server builds it again from the events.
        migrations.RunSQL(
            [f"DELETE FROM engine_index{table}" for table in ("shard", "segment", "mark")], migrations.RunSQL.noop
        ),
    ]
