"""Sessions for the search tests, written straight into the tables."""

import json

from engine.archive.compression import pack
from engine.archive.models import Event, Session
from engine.archive.sessions import owner
from engine.search import find

NOON = 1_767_268_800  # 2026-01-01 12:00 UTC
UNUSED = {"failed": False, "media_tokens": 0, "key": 0, "seal": 0, "checksum": 0, "extra": b"", "media": b""}


class Searched:
    """Each method that adds events returns the seq of its last."""

    def __init__(self, name="main", user=None):
        self.row = Session.objects.create(user=user or owner(), name=name)
        self.id, self.window = self.row.id, 1

    def add(self, role, kind, *texts, **fields):
        first = self.row.last_seq + 1
        fields |= {"session": self.row, "role": role, "kind": kind, "window": self.window, **UNUSED}
        Event.objects.bulk_create(
            Event(seq=seq, parent=seq - 1, body=pack(text), tokens=len(text) // 4, time=NOON + seq, **fields)
            for seq, text in enumerate(texts, first)
        )
        self.row.last_seq += len(texts)
        self.row.save(update_fields=["last_seq"])
        return self.row.last_seq

    def ask(self, *texts, **fields):
        return self.add("user", "text", *texts, **fields)

    def say(self, *texts):
        return self.add("assistant", "text", *texts)

    def call(self, tool, tag="", **arguments):
        return self.add("assistant", "tool_call", json.dumps(arguments), name=tool, tag=tag)

    def result(self, tool, text, tag=""):
        return self.add("tool", "tool_result", text, name=tool, tag=tag)

    def chatter(self, turns=20):
        return self.say(*(f"This is what I did in step {n}, and it was the usual." for n in range(turns)))

    def hits(self, query, **filters):
        return find([self.id], query, **filters).hits

    def seqs(self, query, **filters):
        return [hit.seq for hit in self.hits(query, **filters)]
