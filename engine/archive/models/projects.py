"""What a project keeps for all of one user's sessions there. These rows belong to no session."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class ProjectNote(models.Model):
    """A note that the model and people write, and that opens each new window of the project."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    project = models.CharField(max_length=500)
    name = models.CharField(max_length=100, default="notes")
    text = models.TextField()
    user_lines = models.JSONField(default=list)  # those that a person wrote, which the model cannot remove
    updated = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project", "name"], name="one_project_note")]
        verbose_name, verbose_name_plural = _("project note"), _("project notes")

    def __str__(self) -> str:
        return self.name


class ProjectPin(models.Model):
    """A person's text that is in each new window of the project."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    project = models.CharField(max_length=500)
    text = models.TextField()

    class Meta:
        verbose_name, verbose_name_plural = _("project pin"), _("project pins")

    def __str__(self) -> str:
        return self.text[:60]
