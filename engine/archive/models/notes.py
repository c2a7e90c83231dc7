"""The notes that the model and people write, and what a project keeps for all of one user's sessions there."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.archive.models.session import Session


class Note(models.Model):
    """One version of a note. `context.notes` works out which of them the model reads."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="notes")
    name = models.CharField(max_length=100, default="notes")
    shared = models.IntegerField(default=0)  # how many characters it starts with of the note's row before
    text = models.TextField(blank=True)  # the rest
    at = models.IntegerField()  # the event after which it was written
    place = models.IntegerField(null=True, blank=True)  # the event on whose paths it holds, if that is not `at`
    user_lines = models.JSONField(null=True, blank=True)  # in a person's version, the lines that are theirs
    by_model = models.BooleanField(default=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name, verbose_name_plural = _("note"), _("notes")

    def __str__(self) -> str:
        return self.name

    @property
    def whole_text(self) -> str:
        """The text of this version, with the start that earlier rows hold."""
        if not self.shared:
            return self.text
        earlier = Note.objects.filter(session_id=self.session_id, name=self.name, pk__lt=self.pk).order_by("pk")
        text = ""
        for shared, added in earlier.values_list("shared", "text"):
            text = text[:shared] + added
        return text[: self.shared] + self.text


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
