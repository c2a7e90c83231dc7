"""What a session said and saw. These rows are only appended."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.compression import unpack
from engine.archive.models.session import Session


class Prompt(models.Model):
    """A system prompt or a tool list as it was on the wire, stored once for each user."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    hash = models.BigIntegerField()
    body = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "hash"], name="one_prompt")]

    def __str__(self) -> str:
        return f"{self.hash:x}"


class Event(models.Model):
    """A row for a `context.events.Event`, whose fields these are."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events", db_index=False)
    seq = models.IntegerField()
    parent = models.IntegerField()
    window = models.IntegerField()
    role = models.CharField(max_length=12)
    kind = models.CharField(max_length=12)
    tag = models.CharField(max_length=12, blank=True)
    topic = models.TextField(blank=True)
    call_id = models.TextField(blank=True)
    name = models.TextField(blank=True)
    failed = models.BooleanField()
    tokens = models.IntegerField()
    media_tokens = models.IntegerField()
    time = models.FloatField()
    key = models.BigIntegerField()
    seal = models.BigIntegerField()  # the event's `prefix_hash`
    checksum = models.BigIntegerField()  # `compression.checksum` of the three bodies
    body = models.BinaryField()
    extra = models.BinaryField()
    media = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "seq"], name="one_event")]
        verbose_name, verbose_name_plural = _("event"), _("events")
        indexes = [
            models.Index(fields=["key"], name="forks", condition=models.Q(key__gt=0)),
            # The few events that `search.branches` needs for the shape of a session's tree.
            models.Index(
                fields=["session"],
                name="branchings",
                condition=~models.Q(parent=models.F("seq") - 1) | models.Q(topic="rewritten"),
            ),
        ]

    def __str__(self) -> str:
        return f"#{self.seq} {self.role} {self.kind}"

    @property
    def text(self) -> str:
        return unpack(self.body)


class Window(models.Model):
    """A row for a `context.events.Window`, with what was said of it. A session's first window has none."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="windows", db_index=False)
    number = models.IntegerField()
    at = models.IntegerField()
    cut = models.IntegerField()
    first = models.JSONField(default=list)
    newest = models.JSONField(default=list)
    pointers = models.JSONField(default=list)
    excerpts = models.JSONField(default=list)
    body = models.BinaryField()
    trigger = models.CharField(max_length=20)
    previous = models.IntegerField()
    held = models.BooleanField(default=False)
    tail = models.JSONField(null=True, blank=True)
    memory = models.JSONField(null=True, blank=True)
    created = models.DateTimeField(default=timezone.now)
    receipt = models.TextField(blank=True)
    archived_events = models.IntegerField(default=0)
    archived_tokens = models.IntegerField(default=0)
    tokens_before = models.IntegerField(default=0)
    tokens_after = models.IntegerField(default=0)
    redactions = models.JSONField(default=dict)  # counts by kind

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="one_window")]
        verbose_name, verbose_name_plural = _("window"), _("windows")

    def __str__(self) -> str:
        return f"#{self.number}"

    @property
    def anchor(self) -> str:
        return unpack(self.body)
