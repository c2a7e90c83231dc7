"""A session's row. Its methods are what changes it, except for the meter, which `operations.meter` writes."""

from collections.abc import Collection
from datetime import datetime

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Session(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    name = models.CharField("id", max_length=255)  # the agent's own id, or one that Turnleaf made
    anonymous = models.BooleanField(default=False)  # known by its history alone
    parent_name = models.CharField(max_length=255, blank=True)  # of a sub-agent: the session that started it
    forked_from = models.CharField(max_length=255, blank=True)  # the session whose path it began with a copy of
    continued_from = models.CharField(max_length=255, blank=True)  # the session that handed its work over to it
    project = models.CharField(max_length=500, blank=True)  # its repository or folder, as `archive.projects` names it
    folder = models.CharField(max_length=500, blank=True)  # its worktree, unless that is the project's own folder
    branch = models.CharField(max_length=255, blank=True)  # that was checked out there when it began
    title = models.CharField(max_length=200, blank=True)
    titled = models.BooleanField(default=False)  # the agent chose the title
    agent = models.CharField(max_length=40, blank=True)
    upstream = models.CharField(max_length=100, blank=True)
    providers = models.JSONField(default=list, blank=True)  # all that it has used, by any door, the present one last
    model = models.CharField(max_length=200, blank=True)
    account = models.CharField(max_length=16, blank=True)  # a salted hash of its provider key, if Turnleaf has seen one
    managed = models.BooleanField(default=True)  # false while the provider keeps the history
    created = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)

    # Where it stands. Each write raises the version, so that a server notices another's work.
    version = models.BigIntegerField(default=0)
    last_seq = models.IntegerField(default=0)
    head = models.IntegerField(default=0)
    head_key = models.BigIntegerField(default=0)  # these two find a session that has no id
    head_call = models.BigIntegerField(default=0)  # the fingerprint of its newest distinctive reply
    system_hash = models.BigIntegerField(default=0)  # of the agent's system prompt, to tell such sessions apart
    window_no = models.IntegerField(default=1)
    history_tool = models.CharField(max_length=100, default="ctx_history")  # as its model knows these two
    notes_tool = models.CharField(max_length=100, default="ctx_notes")
    plugin = models.JSONField(default=dict, blank=True)  # an `archive.plugin_state.PluginState`, if it has a plugin

    # The meter. The four parts are Turnleaf's own count, which `scale` turns into the provider's.
    used_tokens = models.IntegerField(default=0)
    window_tokens = models.IntegerField(default=0)
    window_source = models.CharField(max_length=12, blank=True)  # a context.budget.Source
    cap_tokens = models.IntegerField(default=0)  # a smaller size that the bands go by, or 0
    cap_source = models.CharField(max_length=12, blank=True)  # a context.budget.Cap
    band = models.CharField(max_length=8, default="quiet")
    system_tokens = models.IntegerField(default=0)
    tools_tokens = models.IntegerField(default=0)
    message_tokens = models.IntegerField(default=0)
    result_tokens = models.IntegerField(default=0)
    spare_tokens = models.IntegerField(default=0)  # the least that a manual rollover would leave out
    scale = models.FloatField(default=1.0)
    reported_tokens = models.IntegerField(default=0)  # the provider's last count in this window, or 0
    reported_own = models.IntegerField(default=0)  # Turnleaf's count of the same text

    # Its own budget. 0 is none, and null leaves it to the settings.
    budget_tokens = models.IntegerField(null=True, blank=True)
    header_budget = models.IntegerField(null=True, blank=True)  # as its requests last asked for it

    # The bill in US dollars, which `operations.billing` writes. Null while no call has had a known price.
    calls = models.IntegerField(default=0)
    unpriced_calls = models.IntegerField(default=0)
    cost_usd = models.FloatField(null=True, blank=True)
    whole_cost_usd = models.FloatField(null=True, blank=True)  # an estimate, had each step sent the whole history
    subscription = models.BooleanField(default=False)  # a plan pays, so the cost is what the API would have charged
    cache_seconds = models.IntegerField(default=0)  # how long the provider keeps its cache, or 0 if that is not known
    last_call = models.FloatField(default=0)  # its time

    # Warnings, and what a rescue remembers between requests.
    truncated = models.BooleanField(default=False)  # the provider seems to have cut the prompt silently
    hopeless = models.BigIntegerField(default=0)  # the hash of a window size and history that no rescue could fit
    handed_tokens = models.IntegerField(default=0)  # the size of a request that the agent was asked to compact
    refused_tokens = models.IntegerField(default=0)  # the least that a failed rescue got down to
    thoughts_after = models.IntegerField(default=0)  # the provider refused bound thinking up to this seq
    mends = models.JSONField(default=list, blank=True)  # `context.mends.Mend` values, which `archive.mends` reads

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_session")]
        verbose_name, verbose_name_plural = _("session"), _("sessions")
        indexes = [
            models.Index(fields=["user", "-updated"], name="recent_sessions"),
            models.Index(fields=["user", "project"], name="projects"),
            models.Index(fields=["user", "parent_name"], name="sub_agents"),
            models.Index(fields=["head_key"], name="heads"),
            models.Index(fields=["head_call"], name="head_landmarks"),
        ]

    def __str__(self) -> str:
        return self.title or self.name

    @property
    def full_tokens(self) -> int:
        """The size at which its window counts as full."""
        return self.cap_tokens or self.window_tokens

    @property
    def door(self) -> str:
        """How its agent has reached Turnleaf: `plugin`, `gateway` or `both`. Empty if it was only imported."""
        return ("both" if self.upstream else "plugin") if self.plugin else "gateway" if self.upstream else ""

    def set_plugin(self, state: dict[str, object]) -> None:
        self.plugin = state

    def budget_or(self, default: int) -> int:
        return default if self.budget_tokens is None else self.budget_tokens

    def set_budget(self, tokens: int | None) -> None:
        self.budget_tokens = tokens

    def take_header_budget(self, tokens: int | None) -> None:
        """Take the budget that a request asks for, if that is news. One that a person has set since stays otherwise."""
        if tokens is not None and tokens != self.header_budget:
            self.budget_tokens = self.header_budget = tokens

    @property
    def model_key(self) -> str:
        """Its model, as upstream/model."""
        return f"{self.upstream}/{self.model}"

    def set_mends(self, mends: list[object]) -> None:
        self.mends = mends

    def move_head(self, seq: int, key: int = 0, call: int = 0) -> None:
        """Set where the main conversation stands. `key` and `call`, if given, let a history with no id find it."""
        self.head, self.head_key, self.head_call = seq, key or self.head_key, call or self.head_call

    def set_title(self, title: str, *, by_agent: bool = False) -> None:
        """Set the title. Only the agent replaces one that it chose."""
        if by_agent or not self.titled:
            self.title, self.titled = title, by_agent

    def set_origin(self, *, agent: str = "", parent: str = "", forked_from: str = "") -> None:
        """Record where the session comes from. What is not given stays."""
        self.agent, self.parent_name = agent or self.agent, parent or self.parent_name
        self.forked_from = forked_from or self.forked_from

    def continue_from(self, name: str) -> None:
        self.continued_from = name

    def set_worktree(self, folder: str, branch: str) -> None:
        self.folder, self.branch = folder, branch

    def use_provider(self, name: str) -> None:
        self.providers = [*(each for each in self.providers if each != name), name]

    def set_project(self, project: str) -> None:
        """Set the project, once. A session that could move would carry one project's text into another."""
        self.project = self.project or project

    def set_model(self, upstream: str, model: str, *, managed: bool = True) -> None:
        self.upstream, self.model, self.managed = upstream, model, managed

    def set_account(self, account: str) -> None:
        self.account = account

    def set_system_hash(self, system_hash: int) -> None:
        self.system_hash = system_hash

    def add_call(self, cost: float | None, whole_cost: float | None) -> None:
        """Add an upstream call to the bill, with what it would have cost with the whole history. None is unknown."""
        self.calls += 1
        if cost is None:
            self.unpriced_calls += 1
        else:
            self.cost_usd = (self.cost_usd or 0) + cost
            self.whole_cost_usd = (self.whole_cost_usd or 0) + (whole_cost or 0)

    def remove_call(self, cost: float | None, whole_cost: float | None) -> None:
        """Take a call off the bill, to put it on again at another cost."""
        self.calls -= 1
        if cost is None:
            self.unpriced_calls -= 1
        else:
            self.cost_usd = max(0, (self.cost_usd or 0) - cost)
            self.whole_cost_usd = max(0, (self.whole_cost_usd or 0) - (whole_cost or 0))

    def note_cache_use(self, time: float, seconds: int) -> None:
        """Record when a call last kept the provider's cache alive, and for how long."""
        if time >= self.last_call:
            self.last_call, self.cache_seconds = time, seconds

    def set_subscription(self, pays: bool) -> None:
        self.subscription = pays

    def set_tool_names(self, history: str, notes: str) -> None:
        self.history_tool, self.notes_tool = history, notes

    def set_times(self, started: datetime, ended: datetime) -> None:
        """Date an imported session by its log."""
        self.created, self.updated = min(self.created, started), ended

    def copy_from(self, other: "Session", *, keeping: Collection[str]) -> None:
        """Take over every column of another row, except these."""
        for column in self._meta.fields:
            if column.name not in keeping:
                setattr(self, column.attname, getattr(other, column.attname))

    def note_hopeless(self, state_hash: int) -> None:
        """Remember the state in which no rescue could fit the request. 0 forgets it."""
        self.hopeless, self.refused_tokens = state_hash, 0

    def note_refused(self, tokens: int) -> None:
        self.refused_tokens = tokens

    def note_handed_over(self, tokens: int) -> None:
        self.handed_tokens = tokens

    def note_answered(self) -> None:
        """Forget the rescues that failed, since the provider has taken a request."""
        self.hopeless = self.handed_tokens = self.refused_tokens = 0

    def drop_bound_thinking(self, up_to: int) -> None:
        """Keep the thoughts up to this seq from going upstream again."""
        self.thoughts_after = up_to
