"""What each upstream call used."""

from django.db import models

from engine.archive.models.session import Session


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
