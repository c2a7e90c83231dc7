"""Rows about the server as a whole."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.models.session import Session


class Incident(models.Model):
    """A rollover that Turnleaf declined, or a fault in Turnleaf's own work."""

    class Kind(models.TextChoices):
        DECLINED = "refusal"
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


class PluginContact(models.Model):
    """When one user's plugin for one agent last called."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    agent = models.CharField(max_length=40)
    agent_version = models.CharField(max_length=200, blank=True)
    plugin_version = models.CharField(max_length=200, blank=True)
    heard = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "agent"], name="one_contact")]

    def __str__(self) -> str:
        return self.agent


class ForgottenSession(models.Model):
    """The hash of a forgotten session's id. Its log is still on disk, and only `turnleaf import` brings that back."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    hash = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "hash"], name="one_forgotten")]

    def __str__(self) -> str:
        return f"{self.hash:x}"


class Key(models.Model):
    """The hash of a key that lets one user in."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("user"))
    label = models.CharField(_("label"), max_length=100, blank=True)
    hash = models.CharField(max_length=64, unique=True)
    start = models.CharField(_("starts with"), max_length=12, blank=True)  # enough to tell two keys apart
    form = models.UUIDField(null=True, unique=True)  # the form that asked for it, which a reload sends again
    issued = models.DateTimeField(_("issued"), default=timezone.now)
    revoked = models.DateTimeField(_("revoked"), null=True)

    class Meta:
        verbose_name, verbose_name_plural = _("key"), _("keys")

    def __str__(self) -> str:
        return f"{self.user} ({self.label})" if self.label else str(self.user)
