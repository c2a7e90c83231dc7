"""Correct the costs of imported Claude Code sessions, whose calls were each given the model of the call before."""

from datetime import UTC, datetime
from typing import Any

from django.db import migrations
from django.db.models import Sum


def correct(apps: Any, _: object) -> None:
    sessions, records = (apps.get_model("engine", name).objects for name in ("Session", "UsageRecord"))
    for session in sessions.filter(agent="claude", upstream="").exclude(cost_usd=None):
        calls = list(records.filter(session=session).order_by("id"))
        models = [*(call.model for call in calls[1:]), session.model]
        for call, model in zip(calls, models, strict=False):
            if call.cost_usd and model != call.model and (ratio := _price_ratio(call, model)):
                call.model, call.cost_usd = model, call.cost_usd * ratio
                call.whole_cost_usd = (call.whole_cost_usd or 0) * ratio
                call.save()
        totals = records.filter(session=session).aggregate(cost=Sum("cost_usd"), whole=Sum("whole_cost_usd"))
        sessions.filter(pk=session.pk).update(cost_usd=totals["cost"], whole_cost_usd=totals["whole"])


def _price_ratio(call: Any, model: str) -> float | None:
    """Compare two models' prices for a call. Scaling the stored cost keeps what the stored counts leave out."""
    from genai_prices import Usage, calc_price  # slow to load, and most archives have no such call

    time = datetime.fromtimestamp(call.time, UTC)
    try:
        usage = Usage(input_tokens=call.input, output_tokens=call.output)
        old, new = (calc_price(usage, name, genai_request_timestamp=time).total_price for name in (call.model, model))
    except (LookupError, ValueError):
        return None
    return float(new / old) if old else None


class Migration(migrations.Migration):
    dependencies = [("engine", "0010_bill")]
    operations = [migrations.RunPython(correct, migrations.RunPython.noop)]
