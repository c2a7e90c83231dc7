"""What was done about the requests that a provider refused."""

from django.db import models
from django.utils import timezone

from engine.archive.models.session import Session


class Rescue(models.Model):
    """One walk down the ladder, whether or not it helped."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="rescues")
    cause = models.CharField(max_length=20)  # preflight, manual, or the kind of the provider's error
    error = models.TextField(blank=True)  # redacted
    steps = models.JSONField(default=list)  # `context.ladder.Attempt` values; `receipts.step_line` words them
    ok = models.BooleanField()
    tokens_before = models.IntegerField()
    tokens_after = models.IntegerField()
    window_tokens = models.IntegerField()
    window_no = models.IntegerField(null=True)  # the window that it opened
    receipt = models.TextField()
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.receipt.partition("\n")[0]
