"""What errors have taught about each model."""

import time

import msgspec
from django.conf import settings
from django.db import models

from engine.context.traits import Lesson


class ModelTraits(models.Model):
    """What one user's requests, with one provider key, have shown about a model. Deleting the row forgets it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    account = models.CharField(max_length=16, blank=True)  # as `Session.account`. Blank holds for all the user's keys
    upstream = models.CharField(max_length=100)
    model = models.CharField(max_length=200)
    learned = models.JSONField(default=list, blank=True)  # `context.traits.Lesson` values

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "upstream", "model", "account"], name="one_traits")]

    def __str__(self) -> str:
        return f"{self.upstream}/{self.model}"

    @property
    def lessons(self) -> list[Lesson]:
        """What has been learned, and has not lapsed."""
        return [lesson for lesson in msgspec.convert(self.learned, list[Lesson]) if lesson.until > time.time()]

    @property
    def facts(self) -> dict[str, int]:
        """What holds for every session, by the name of its trait."""
        return {lesson.trait: lesson.value for lesson in self.lessons if not lesson.session}

    @property
    def window_tokens(self) -> int:
        return self.facts.get("window_tokens", 0)
