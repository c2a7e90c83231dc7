"""What the live window holds, as the engine itself sees it."""

from collections.abc import Hashable
from functools import lru_cache
from heapq import nlargest

from django.utils.translation import get_language
from msgspec import Struct

from dashboard.pages.lines import preview
from dashboard.pages.notes import Shown, shown_in
from dashboard.pages.words import speaker
from engine.archive import trees
from engine.archive.mends import in_force
from engine.archive.models import Session
from engine.archive.traits import traits_of
from engine.context.anchor import work_since_notes
from engine.context.events import Kind, Note
from engine.context.mends import Fix
from engine.context.tokens import tokens_of
from engine.operations.snapshots import snapshot_at_head

LARGEST = 5


class Item(Struct, frozen=True):
    seq: int
    name: str
    preview: str
    tokens: int


class Contents(Struct, frozen=True):
    seen: dict[int, bool]  # by seq: whether the model sees it whole, and not as a pointer or an excerpt
    largest: list[Item]
    notes: list[tuple[Note, int]]  # each with the number of events of work since it was written
    memory: Shown
    archived_tokens: int
    abandoned: set[int]  # the windows that were opened on another branch


def contents_of(session: Session) -> Contents:
    return _contents(session, (session.created, session.version, get_language()))


@lru_cache(maxsize=16)  # paging through a long session must not walk all of it again for each page
def _contents(session: Session, stamp: Hashable) -> Contents:
    # The agent's next step waits for this lock, so the rest is worked out after it.
    snapshot, archived, windows = trees.transact(
        session, lambda tree: (snapshot_at_head(tree), list(tree.events.values()), list(tree.windows.values()))
    )
    traits, on_path = traits_of(session), {0, *(event.seq for event in snapshot.lineage)}
    shown = [event for event in snapshot.visible(snapshot.window) if event.seq]
    calls = {event.block.call_id: event.block for event in shown if event.block.kind is Kind.CALL}
    shortened = {*snapshot.window.pointers, *dict(snapshot.window.excerpts)}
    changes = (change for mend in in_force(session, session.model_key, traits) for change in mend.changes)
    shortened |= {change.seq for change in changes if change.fix in (Fix.POINTER, Fix.SHRINK, Fix.CUT)}
    # A snapshot leaves out all thinking that a new window would drop, but that of the live one is sent.
    since = max(snapshot.window.at, session.thoughts_after)
    thoughts = (e for e in snapshot.lineage if traits.binds_thinking and e.prefix_hash and e.seq > since)
    largest = []
    for event in nlargest(LARGEST, shown, key=lambda event: event.tokens):
        block = calls.get(event.block.call_id, event.block)  # a result is best known by its call
        name = block.name if block.kind is Kind.CALL else speaker(block.role, block.kind, event.tag)
        largest.append(
            Item(event.seq, preview(name), preview(block.text, block.kind), snapshot.budget.scaled(event.tokens))
        )
    return Contents(
        seen={event.seq: event.seq not in shortened for event in (*shown, *thoughts)},
        largest=largest,
        notes=[(note, len(work_since_notes(snapshot.lineage, [note]))) for note in snapshot.notes],
        memory=shown_in(session),
        archived_tokens=snapshot.budget.scaled(tokens_of(archived)),
        abandoned={window.number for window in windows if window.at not in on_path},
    )
