import re

import pytest

from engine.operations.notes import save_note
from engine.operations.rollover import roll_over
from engine.operations.snapshots import head_snapshot


def test_edit_adds_a_version_and_keeps_the_old_one(client, archive):
    session = archive("Hello.", "Hi.")
    save_note(session, "notes", "Old plan.")
    edit = {"base": "Old plan.", "text": "New\r\nplan.", "_continue": "1"}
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


def test_adding_a_note_of_a_taken_name_keeps_what_it_held(client, archive):
    session = archive("Hello.", "Hi.")
    save_note(session, "notes", "Old plan.")
    client.post("/admin/engine/note/add/", {"session": session.pk, "name": "notes", "text": "Use tabs."})
    assert [note.text for note in head_snapshot(session).notes] == ["Old plan.\nUse tabs."]


def test_deleted_note_is_restored_from_its_earlier_version(client, archive):
    session = archive("Hello.", "Hi.")
    save_note(session, "notes", "Old plan.")
    url = f"/admin/engine/note/{session.notes.get().pk}/change/"
    client.post(url, {"_empty": "1", "base": "Old plan."})
    assert not head_snapshot(session).notes
    assert "The model reads another version" in client.get(url).text
    client.post(url, {"_restore": "1"})
    assert [note.text for note in head_snapshot(session).notes] == ["Old plan."]


def test_search_ignores_case_beyond_ascii_and_times_name_their_zone(client, archive):
    session = archive("Hello.", title="Résumé (ÜBER)")
    for text in ("Fichier édité.", "Fichier édité. Encore."):
        save_note(session, "notes", text)
    for query in ("ÉDITÉ", "(über"):
        page = client.get("/admin/engine/note/", {"q": query}).text
        assert "Encore." in page
    assert re.search(r"field-created[^>]*>[^<]* UTC<", page)
    assert session.name in client.get("/", {"q": "über"}).text


def test_session_picker_tells_equal_titles_apart(client, archive):
    for _ in range(2):
        archive("Hello.", title="Fix it")
    url = re.search(r'data-ajax--url="([^"]*)"', client.get("/admin/engine/note/add/").text)[1]
    choices = client.get(url, {"app_label": "engine", "model_name": "note", "field_name": "session"}).json()
    assert len({choice["text"] for choice in choices["results"]}) == 2
