import pytest

from engine.operations.notes import write_note
from engine.operations.rollover import roll_over
from engine.operations.snapshots import head_snapshot


def test_edit_adds_a_version_and_keeps_the_old_one(client, archive):
    session = archive("Hello.", "Hi.")
    write_note(session, "notes", "Old plan.")
    edit = {"text": "New\r\nplan.", "_continue": "1"}
    page = client.post(f"/admin/engine/note/{session.notes.get().pk}/change/", edit, follow=True).text
    assert [note.text for note in head_snapshot(session).notes] == ["New\nplan."]
    assert "New\nplan.</textarea>" in page
    assert "<pre>Old plan.</pre>" in page
    assert "Old plan." not in client.get("/admin/engine/note/").text
    assert "Old plan." in client.get("/admin/engine/note/", {"versions": "all", "q": "old"}).text


def test_added_note_reaches_the_model(client, archive):
    session = archive("Hello.", "Hi.")
    client.post("/admin/engine/note/add/", {"session": session.pk, "name": "wishes", "text": "Use tabs."})
    assert [(note.name, note.text) for note in head_snapshot(session).notes] == [("wishes", "Use tabs.")]


@pytest.mark.parametrize("model", ["session", "window", "event"])
def test_archive_can_be_read_but_not_changed(client, archive, model):
    session = archive("First.", "A long answer. " * 2000, "Second.", "Done.")
    roll_over(session)
    row = {"session": session, "window": session.windows.get(), "event": session.events.first()}[model]
    assert client.get(f"/admin/engine/{model}/{row.pk}/change/").status_code == 200
    for action in (f"{row.pk}/change", f"{row.pk}/delete", "add"):
        assert client.post(f"/admin/engine/{model}/{action}/", {"post": "yes"}).status_code == 403
