"""Putting a log's calls on the bill, each once, however many logs hold it and however often they are read."""

from collections import Counter
from functools import cached_property

from django.conf import settings

from engine.agents.logs.transcript import Entry, Transcript
from engine.archive.models import Session, UsageRecord
from engine.archive.sessions import stored_model
from engine.archive.tree import Tree
from engine.context.identity import hashed
from engine.operations import billing


class LogBill:
    """Bills one reading of a log to its session."""

    def __init__(self, log: Transcript, tree: Tree) -> None:
        self.log, self.tree = log, tree
        self.alike = Counter[int]()  # how many calls without an id have had the same time and counts
        self.billed: set[int] = set()  # the keys that may not be saved yet

    def charge(self, entry: Entry, record: UsageRecord, *, is_new: bool, whole: int | None = None) -> None:
        """Charge an entry's usage, unless that is on a bill. `is_new` is whether the archive lacked its message."""
        session = self.tree.session
        if not entry.usage:
            return
        record.session, record.model = session, stored_model(entry.model or self.log.model)
        record.log_key = self._key(entry)
        if outdated := None if record.aside or is_new else self._keyless.pop((record.seq, record.time), None):
            session.remove_call(outdated.cost_usd, outdated.whole_cost_usd)
            self.tree.on_save(UsageRecord.calls.filter(pk=outdated.pk).delete)
        elif session.upstream and not is_new:  # the gateway has billed it
            return
        if not self._is_parents(entry) and not self._is_billed(record.log_key):
            self.billed.add(record.log_key)
            session.set_subscription(session.subscription or self.log.subscription)
            billing.charge(self.tree, record, entry.usage, "", settings.OPTIONS, whole=whole)

    def _key(self, entry: Entry) -> int:
        if entry.call_id:
            return hashed(entry.call_id)
        counts = (entry.usage.input, entry.usage.output) if entry.usage else ()
        likeness = hashed(self.tree.session.name, str(entry.time), *counts)
        self.alike[likeness] += 1
        return hashed(likeness, self.alike[likeness])

    def _is_parents(self, entry: Entry) -> bool:
        """Whether a fork's copy of a call is left to its parent. With an id and no parent here, the fork pays."""
        return entry.inherited and (not entry.call_id or self._has_parent)

    @cached_property
    def _has_parent(self) -> bool:
        return Session.objects.filter(user_id=self.tree.session.user_id, name=self.log.forked_from).exists()

    def _is_billed(self, key: int) -> bool:
        session = self.tree.session
        if key in self.billed or not session.pk:
            return key in self.billed
        return session.user_id in UsageRecord.calls.filter(log_key=key).values_list("session__user_id", flat=True)

    @cached_property
    def _keyless(self) -> dict[tuple[int, float], UsageRecord]:
        """The stored calls without a key, by place and time. One with a logged reply's very time came from a log.

        An earlier release read less of the usage then, so the call is billed anew.
        """
        records = self.tree.session.usage_records.filter(log_key=None) if self.tree.session.pk else []
        return {(record.seq, record.time): record for record in records}
