"""How notes are stored, and what a person's save, deletion or restoring makes of them."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.sessions import named, owner
from engine.context.notes import NoteHistory, Version, merged
from engine.maintenance.forgetting import forget
from engine.operations import notes
from engine.operations.pins import pin
from engine.operations.snapshots import head_snapshot
from engine.transfer.exporting import as_json_lines
from engine.transfer.importing import import_log


@pytest.fixture
def session(db):
    yield named(owner().pk, "noted").session
    for each in Session.objects.all():
        trees.drop(each)


def model_writes(session, *texts):
    def write(tree):
        for text in texts:
            notes.add_models_version(tree, "notes", text, 0)
        tree.save()

    trees.transact(session, write)


def text_of(session):
    return "".join(note.text for note in head_snapshot(session).notes)


def moved(session, change=lambda line: line):
    """The session, exported and imported again."""
    lines = [json.dumps(change(json.loads(line))) for line in as_json_lines(session)]
    forget(session)
    return import_log(owner(), "export.jsonl", io.BytesIO("\n".join(lines).encode())).session


def test_a_note_is_stored_as_it_grows_and_exported_whole(session):
    lines = [f"Finding {n}: {'detail ' * 40}" for n in range(200)]
    model_writes(session, *("\n".join(lines[: n + 1]) for n in range(200)))
    pin(session, "Use tabs.")
    whole = "\n".join(lines)
    assert [json.loads(line) for line in as_json_lines(session)][-2]["text"] == whole
    for each in (session, None):
        stored = each or moved(session)
        assert sum(len(row.text) for row in stored.notes.all()) == len(whole)
        assert text_of(stored) == stored.notes.latest("pk").whole_text == whole
    assert Session.objects.get().pins == ["Use tabs."]


@given(st.lists(st.tuples(st.integers(0, 900), st.text("ab\n", max_size=5), st.integers(0, 150)), max_size=8))
def test_every_version_comes_back_as_it_was_written(edits):
    texts, versions = [""], []
    for keep, piece, times in edits:
        texts.append(texts[-1][:keep] + piece * times)
        shared = NoteHistory(versions).shared_with(texts[-1])
        versions.append(Version("notes", shared, texts[-1][shared:], 0, 0, 0))
    assert [NoteHistory(versions).text(i) for i in range(len(versions))] == texts[1:]


def test_a_persons_lines_are_recognised_in_an_export_that_does_not_name_them(session):
    model_writes(session, "Plan: herbs.")
    notes.write_note(session, "notes", "Plan: herbs.\nUse tabs.")
    session = moved(session, lambda line: {k: v for k, v in line.items() if k not in ("userLines", "place")})
    model_writes(session, "Plan: roots.")
    assert text_of(session) == "Plan: roots.\nUse tabs."


def test_a_save_is_merged_with_what_the_model_wrote_meanwhile(session):
    model_writes(session, "One.\nTwo.", "One.\nTwo.\nThree.")
    saved = notes.save_note(session, "notes", "First.\r\nTwo.\r\nMine.", base="One.\r\nTwo.")
    assert saved == notes.Saved(True, "First.\nTwo.\nThree.\nMine.", merged=True)
    model_writes(session, "Afresh.")
    assert text_of(session) == "Afresh.\nFirst.\nMine."


def test_a_save_that_conflicts_writes_nothing(session):
    model_writes(session, "Plan: herbs.", "Plan: roots.")
    assert notes.save_note(session, "notes", "Plan: trees.", base="Plan: herbs.") == notes.Saved(False, "Plan: roots.")
    assert session.notes.count() == 2


@pytest.mark.parametrize(
    ("one", "other", "result"),
    [
        ("a\nc", "a\nb\nc\nd", "a\nc\nd"),
        ("x\nb\nc", "x\nb\nz", "x\nb\nz"),
        ("a\nc", "a\ny\nc", None),
        ("", "a\nb\nc", ""),
    ],
)
def test_merging(one, other, result):
    assert merged("a\nb\nc", one, other) == merged("a\nb\nc", other, one) == result


def test_a_deleted_note_can_be_restored_and_each_line_stays_its_authors(session):
    model_writes(session, "Plan: herbs.")
    notes.write_note(session, "notes", "Plan: herbs.\nUse tabs.")
    notes.delete_note(session, "notes")
    deleted, edited, first = notes.versions_of(session, "notes")
    assert (text_of(session), deleted.text, edited.by_model, first.by_model) == ("", "", False, True)
    notes.restore_note(session, "notes", edited.id)
    assert text_of(session) == edited.text
    model_writes(session, "Plan: roots.")
    assert text_of(session) == "Plan: roots.\nUse tabs."
