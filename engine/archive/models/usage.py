"""What each upstream call used."""

from django.db import models

from engine.archive.models.session import Session


class MainConversation(models.Manager["UsageRecord"]):
    def get_queryset(self) -> models.QuerySet["UsageRecord"]:
        return super().get_queryset().filter(aside=False)


class UsageRecord(models.Model):
    """The meter and the bill at one upstream call. `objects` has the main conversation's, and `calls` has all."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="usage_records")
    seq = models.IntegerField()  # the newest event of the request
    window = models.IntegerField()
    estimated = models.IntegerField()
    input = models.IntegerField(null=True)  # as reported, if it was
    output = models.IntegerField(default=0)
    cached = models.IntegerField(default=0)
    system_hash = models.BigIntegerField(default=0)  # these two name `Prompt` rows
    tools_hash = models.BigIntegerField(default=0)
    time = models.FloatField()

    aside = models.BooleanField(default=False)  # a side request, or a reply that broke off or came empty
    model = models.CharField(max_length=200, blank=True)
    written = models.IntegerField(default=0)  # of the input, to the provider's cache
    cost_usd = models.FloatField(null=True)  # null where the price or the usage is unknown
    cost_source = models.CharField(max_length=8, blank=True)  # a context.prices.CostSource
    written_for_long = models.IntegerField(default=0)  # of those written, for an hour
    tier = models.CharField(max_length=200, blank=True)
    log_key = models.BigIntegerField(null=True)  # names a call that was read from a log, so that it is billed once
    whole_input = models.IntegerField(default=0)  # these two are estimates, had it sent the whole history
    whole_cost_usd = models.FloatField(null=True)
    cache_break = models.CharField(max_length=12, blank=True)  # a context.caching.Break
    missed = models.IntegerField(default=0)  # the tokens that the break had billed anew

    objects = MainConversation()
    calls = models.Manager["UsageRecord"]()

    class Meta:
        db_table = "engine_reading"
        indexes = [models.Index(fields=["log_key"], name="logged_calls", condition=models.Q(log_key__isnull=False))]

    def __str__(self) -> str:
        return f"{self.input or self.estimated} tokens at #{self.seq}"
