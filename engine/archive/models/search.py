"""The search index's tables. Nothing is shared between sessions, so one's size does not slow another's search."""

from django.db import models

from engine.archive.models.session import Session


class IndexMark(models.Model):
    """How far a session is indexed."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="index_mark")
    seq = models.IntegerField(default=0)  # the events up to this one
    chars = models.IntegerField(default=0)  # and so much of the next

    def __str__(self) -> str:
        return f"#{self.seq}"


class IndexSegment(models.Model):
    """A row for a `search.segments.Segment`. A session's ids ascend with the seqs that they cover."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    shards = models.BigIntegerField()  # wide enough to be multiplied by a term
    size = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.size} postings"


class IndexShard(models.Model):
    """A segment's table of chunks (number 0), or the postings of one range of terms."""

    segment = models.ForeignKey(IndexSegment, models.CASCADE, related_name="+", db_index=False)
    number = models.IntegerField()
    body = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["segment", "number"], name="one_shard")]

    def __str__(self) -> str:
        return f"{self.segment_id}/{self.number}"
