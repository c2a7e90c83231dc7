"""Rows that tie a session to a hash. They hold no text, and an export does without them."""

from django.db import models

from engine.archive.models.session import Session


class DistinctiveReply(models.Model):
    """A distinctive reply that the model gave in a session with no id. A history that holds it comes from there."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    hash = models.BigIntegerField(db_index=True)  # `session_matching.distinctive_fingerprint`

    class Meta:
        db_table = "engine_landmark"

    def __str__(self) -> str:
        return f"{self.hash:x}"


class PromptUse(models.Model):
    """Says that a session has sent a `Prompt`, whether or not it got an answer."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="prompt_uses", db_index=False)
    hash = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "hash"], name="one_prompt_use")]

    def __str__(self) -> str:
        return f"{self.hash:x}"
