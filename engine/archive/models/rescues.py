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


class ErrorRecord(models.Model):
    """An error that a provider answered a request with, and what came of it."""

    class Outcome(models.TextChoices):
        PASSED = "passed"  # nothing was tried, and the agent got the error
        FAILED = "failed"  # nothing that was tried helped, and the agent got the error
        MENDED = "mended"
        STEPPED_BACK = "stepped_back"  # the request was taken with less of Turnleaf's in it
        RESCUED = "rescued"  # the request was taken after some other remedy, such as the ladder

    session = models.ForeignKey(Session, models.CASCADE, related_name="refusals")
    at = models.IntegerField()  # the last event of the request
    window = models.IntegerField()
    model = models.CharField(max_length=301)  # as upstream/model
    side = models.BooleanField(default=False)  # of a side request
    status = models.IntegerField(null=True)
    error = models.TextField()  # redacted
    outcome = models.CharField(max_length=20, choices=Outcome)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "engine_refusal"

    def __str__(self) -> str:
        return f"{self.status} at #{self.at}"

    @property
    def reached_agent(self) -> bool:
        return self.outcome in (self.Outcome.PASSED, self.Outcome.FAILED)
