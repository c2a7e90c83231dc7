"""What errors have taught about each model."""

from django.db import models


class Limit(models.Model):
    """What an upstream's errors have said about one model. Deleting the row forgets it."""

    COLUMNS = ("window_tokens", "counts_output", "refuses_tools")  # every other trait is a key of `learned`

    upstream = models.CharField(max_length=100)
    model = models.CharField(max_length=200)
    window_tokens = models.IntegerField(default=0)
    counts_output = models.BooleanField(default=False)  # max_tokens counts against the window
    refuses_tools = models.BooleanField(default=False)
    learned = models.JSONField(default=dict, blank=True)  # any other field of `context.traits.Traits`, by its name

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upstream", "model"], name="one_limit")]

    def __str__(self) -> str:
        return f"{self.upstream}/{self.model}"

    @property
    def facts(self) -> dict[str, object]:
        """All that has been learned, by the name of its trait."""
        return {name: value for name in self.COLUMNS if (value := getattr(self, name))} | dict(self.learned)
