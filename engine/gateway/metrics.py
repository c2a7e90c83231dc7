"""What this server has done since it started, for Prometheus. No label holds anything that an agent chose."""

from django.dispatch import receiver
from prometheus_client import CollectorRegistry, Counter, Histogram

from engine.archive import signals
from engine.context.budget import Usage

OWN = CollectorRegistry()
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

responses = Counter("turnleaf_responses", "The gateway's responses, by HTTP status.", ["status"], registry=OWN)
intake = Histogram("turnleaf_intake_seconds", "Placing and measuring a managed request.", buckets=BUCKETS, registry=OWN)
tokens = Counter("turnleaf_tokens", "Tokens that providers reported. Input includes cached.", ["kind"], registry=OWN)
windows = Counter("turnleaf_windows", "Windows opened, by trigger.", ["trigger"], registry=OWN)
rescues = Counter("turnleaf_rescues", "Walks down the rescue ladder, by whether they helped.", ["ok"], registry=OWN)
faults = Counter("turnleaf_faults", "Failures of Turnleaf's own work.", registry=OWN)


@receiver(signals.usage_reported)
def _count_tokens(usage: Usage, **_: object) -> None:
    for kind in ("input", "output", "cached"):
        tokens.labels(kind).inc(max(0, getattr(usage, kind)))


@receiver(signals.window_opened)
def _count_window(trigger: str, **_: object) -> None:
    windows.labels(trigger).inc()


@receiver(signals.rescue_recorded)
def _count_rescue(ok: bool, **_: object) -> None:
    rescues.labels(str(ok).lower()).inc()


@receiver(signals.fault_occurred)
def _count_fault(**_: object) -> None:
    faults.inc()
