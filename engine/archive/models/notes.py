"""The notes and pins of sessions and projects, and how a project is known again."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.models.session import Session


class Note(models.Model):
    """A row for a `context.notes.Version`, of a session's note or else of a project's."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="notes", null=True, blank=True)
    project = models.CharField(max_length=500, blank=True)
    name = models.CharField(max_length=100, default="notes")
    shared = models.IntegerField(default=0)
    text = models.TextField(blank=True)  # what it adds
    at = models.IntegerField(default=0)
    place = models.IntegerField(null=True, blank=True)  # if that is not `at`
    user_lines = models.JSONField(null=True, blank=True)
    by_model = models.BooleanField(default=True)
    origin = models.CharField(max_length=255, blank=True)
    providers = models.JSONField(default=list, blank=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["user", "project"], name="project_notes")]
        verbose_name, verbose_name_plural = _("note"), _("notes")

    def __str__(self) -> str:
        return self.name


class Repository(models.Model):
    """A project that is a git repository on this machine, with what tells it from others after a rename."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    project = models.CharField(max_length=500)
    first_commit = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_repository")]
        verbose_name_plural = "repositories"

    def __str__(self) -> str:
        return self.project
