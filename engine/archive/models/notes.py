"""The notes that the model and people write."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.models.session import Session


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
