"""The tables. Events, windows and notes are only appended; a session's row says where it stands."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.compression import unpack


class Prompt(models.Model):
    """A system prompt or a tool list as it was on the wire, stored once for each user."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    hash = models.BigIntegerField()
    body = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "hash"], name="one_prompt")]

    def __str__(self) -> str:
        return f"{self.hash:x}"


class Session(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    name = models.CharField("id", max_length=255)  # the agent's own id, or one that Turnleaf made
    anonymous = models.BooleanField(default=False)  # known by its history alone
    parent_name = models.CharField(max_length=255, blank=True)  # of a sub-agent: the session that started it
    forked_from = models.CharField(max_length=255, blank=True)  # the session whose path it began with a copy of
    title = models.CharField(max_length=200, blank=True)
    titled = models.BooleanField(default=False)  # the agent chose the title
    agent = models.CharField(max_length=40, blank=True)
    upstream = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=200, blank=True)
    managed = models.BooleanField(default=True)  # false while the provider keeps the history
    created = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)

    # Where it stands. Each write raises the version, so that a server notices another's work.
    version = models.BigIntegerField(default=0)
    last_seq = models.IntegerField(default=0)
    head = models.IntegerField(default=0)
    head_key = models.BigIntegerField(default=0)  # these two find a session that has no id
    head_call = models.BigIntegerField(default=0)
    window_no = models.IntegerField(default=1)
    history_tool = models.CharField(max_length=40, default="ctx_history")  # as its model knows these two
    notes_tool = models.CharField(max_length=40, default="ctx_notes")

    # The meter. The four parts are Turnleaf's own count, which `scale` turns into the provider's.
    used_tokens = models.IntegerField(default=0)
    window_tokens = models.IntegerField(default=0)
    window_source = models.CharField(max_length=12, blank=True)  # a context.budget.Source
    band = models.CharField(max_length=8, default="quiet")
    system_tokens = models.IntegerField(default=0)
    tools_tokens = models.IntegerField(default=0)
    message_tokens = models.IntegerField(default=0)
    result_tokens = models.IntegerField(default=0)
    spare_tokens = models.IntegerField(default=0)  # the least that a manual rollover would leave out
    scale = models.FloatField(default=1.0)
    reported_tokens = models.IntegerField(default=0)  # the provider's last count in this window, or 0
    reported_own = models.IntegerField(default=0)  # Turnleaf's count of the same text

    # Warnings, and what a rescue remembers between requests.
    truncated = models.BooleanField(default=False)  # the provider seems to have cut the prompt silently
    hopeless = models.BigIntegerField(default=0)  # the hash of a window size and history that no rescue could fit
    handed_tokens = models.IntegerField(default=0)  # the size of a request that the agent was asked to compact
    thoughts_after = models.IntegerField(default=0)  # the provider refused bound thinking up to this seq

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_session")]
        verbose_name, verbose_name_plural = _("session"), _("sessions")
        indexes = [
            models.Index(fields=["user", "-updated"], name="recent_sessions"),
            models.Index(fields=["head_key"], name="heads"),
        ]

    def __str__(self) -> str:
        return self.title or self.name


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
    seal = models.BigIntegerField()
    checksum = models.BigIntegerField()  # `packing.checksum` of the three bodies
    body = models.BinaryField()
    extra = models.BinaryField()
    media = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "seq"], name="one_event")]
        verbose_name, verbose_name_plural = _("event"), _("events")
        indexes = [models.Index(fields=["key"], name="forks", condition=models.Q(key__gt=0))]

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


class Note(models.Model):
    """One version of a note. The newest on a request's path is the one that its model reads."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="notes")
    name = models.CharField(max_length=100, default="notes")
    text = models.TextField(blank=True)
    at = models.IntegerField()
    by_model = models.BooleanField(default=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name, verbose_name_plural = _("note"), _("notes")

    def __str__(self) -> str:
        return self.name


class Reading(models.Model):
    """The meter at one upstream call of the main conversation."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="readings")
    seq = models.IntegerField()  # the newest event of the request
    window = models.IntegerField()
    estimated = models.IntegerField()
    input = models.IntegerField(null=True)  # as reported, if it was
    output = models.IntegerField(default=0)
    cached = models.IntegerField(default=0)
    system_hash = models.BigIntegerField(default=0)  # these two name `Prompt` rows
    tools_hash = models.BigIntegerField(default=0)
    time = models.FloatField()

    def __str__(self) -> str:
        return f"{self.input or self.estimated} tokens at #{self.seq}"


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


class Limit(models.Model):
    """What an upstream's errors have said about one model. Deleting the row forgets it."""

    upstream = models.CharField(max_length=100)
    model = models.CharField(max_length=200)
    window_tokens = models.IntegerField(default=0)
    counts_output = models.BooleanField(default=False)  # max_tokens counts against the window
    refuses_tools = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upstream", "model"], name="one_limit")]

    def __str__(self) -> str:
        return f"{self.upstream}/{self.model}"


class Incident(models.Model):
    """A refused rollover, or a fault in Turnleaf's own work."""

    class Kind(models.TextChoices):
        REFUSAL = "refusal"
        FAULT = "fault"

    kind = models.CharField(max_length=10, choices=Kind)
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="incidents")
    text = models.TextField()
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text


class Counter(models.Model):
    """A running total for the probe, such as `rollovers`, `reminder:25%` or `redaction:email`."""

    name = models.CharField(max_length=60, primary_key=True)
    value = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"


class Upstream(models.Model):
    """A provider that `turnleaf run` found in an agent's own settings."""

    name = models.CharField(max_length=100, primary_key=True)
    url = models.TextField()

    def __str__(self) -> str:
        return self.name
