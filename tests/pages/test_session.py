import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from engine.archive import incidents
from engine.archive.models import Incident, ModelTraits, Session
from engine.maintenance.forgetting import forget
from engine.operations.notes import save_note
from engine.operations.rollover import roll_over
from engine.operations.snapshots import head_snapshot
from engine.transfer.exporting import as_json_lines

LONG = "One more line of an old answer. " * 1000


def page_of(client, session, **query):
    response = client.get(f"/sessions/{session.name}/", query)
    assert response.status_code == 200
    return response.text


def seqs(page, marked=""):
    return [int(seq) for seq in re.findall(rf'id="e(\d+)" class="event{marked}', page)]


@pytest.mark.parametrize("name", ["a/b", "a/../b", ".", "..", "a?b#c", "100%25", "两 个\n词", '"><img src=x>', "/"])
def test_any_id_has_a_working_link(client, archive, name):
    archive("The one request.", name=name)
    link = html.unescape(re.search(r'href="(/sessions/[^"]*)"', client.get("/").text)[1])
    assert not {".", ".."} & set(link.split("/"))
    assert "The one request." in client.get(link).text


def test_markup_nul_and_lone_surrogate_are_shown_as_text(client, archive):
    text = "<img src=x> nul\0 half\ud83d"
    session = archive(text, LONG + text, text, "Done.", title="<img src=x>")
    save_note(session, "<img src=x>", text)
    assert roll_over(session).ok
    event = session.events.get(seq=1)
    paths = ["/", f"/sessions/{session.name}/", "/search/?q=half", f"/admin/engine/event/{event.pk}/change/"]
    for path in [*paths, *(f"/admin/engine/{model}/" for model in ("note", "event", "window", "session"))]:
        page = client.get(path).text
        assert "&lt;img src=x&gt;" in page, path
        assert "<img src=x>" not in page, path
    assert client.get(f"/pages/sessions/{session.pk}/events/1/")["content-type"].startswith("text/plain")


def test_paging_reaches_every_event_once_in_a_fixed_number_of_queries(client, archive, django_assert_max_num_queries):
    session = archive(*(f"Text {n}." for n in range(450)))
    assert seqs(page_of(client, session)) == list(range(351, 451))
    shown, start = [], "1"
    while start:
        with django_assert_max_num_queries(24):
            page = page_of(client, session, **{"from": start})
        shown += seqs(page)
        start = "".join(re.findall(r'\?from=(\d+)#transcript">Later', page))
    assert shown == list(range(1, 451))


def test_chart_of_a_long_session_is_thinned(client, archive):
    page = page_of(client, archive(*["Step."] * 4000))
    assert 100 < len(re.search(r'<polyline points="([^"]*)"', page)[1].split()) <= 301


def test_marks_follow_the_live_window_and_previews_write_nothing(client, archive):
    session = archive("First.", LONG, "Second.", LONG, "Third.", "Done.")
    assert "would open" in client.get(f"/pages/sessions/{session.pk}/rollover/").text
    assert seqs(page_of(client, session), " seen") == [1, 2, 3, 4, 5, 6]

    assert "Window #2 opened" in client.post(f"/pages/sessions/{session.pk}/rollover/").text
    page = page_of(client, session)
    assert seqs(page, " seen") == [1, 5, 6]
    assert session.windows.get().anchor in html.unescape(page)

    client.post(f"/pages/sessions/{session.pk}/undo/")
    assert seqs(page_of(client, session), " seen") == [1, 2, 3, 4, 5, 6]


def test_link_to_an_old_window_opens_the_page_that_holds_it(client, archive):
    session = archive("First.", LONG, "Second.", "Done.")
    for action in ["rollover", "undo"] * 5:
        client.post(f"/pages/sessions/{session.pk}/{action}/")
    assert 'id="w2"' not in page_of(client, session)
    assert 'id="w2" class="entry" open' in page_of(client, session, window=2)


@pytest.mark.parametrize(
    ("fields", "warning"),
    [({"managed": False}, "not managed"), ({"truncated": True}, "cut"), ({"hopeless": 7}, "rescue")],
)
def test_warnings_show_on_the_page_and_in_the_list(client, archive, fields, warning):
    session = archive("Hello.", **fields)
    assert warning in re.search(r'class="notice \w+"><b>(.*?)</b>', page_of(client, session))[1]
    assert warning in re.search(r'class="badge (?:bad|warn)">(.*?)<', client.get("/").text)[1]


def test_note_keeps_its_spaces_and_a_bad_name_loses_no_text(client, archive):
    session = archive("Hello.", "Hi.")
    url = f"/pages/note/?session={session.pk}"
    assert "Keep me." in client.post(url, {"name": "n" * 101, "text": "Keep me."}).text
    client.post(url, {"name": "plan", "text": "\r\n  one\r\ntwo "})
    assert [(note.name, note.text) for note in head_snapshot(session).notes] == [("plan", "\n  one\ntwo ")]


def test_upload_imports_the_good_file_and_names_the_bad_one(client, archive):
    session = archive("Bring me back.", "Gladly.")
    export = b"".join(as_json_lines(session))
    forget(session)
    files = [SimpleUploadedFile("<shopping>.txt", b"milk\neggs\n"), SimpleUploadedFile("export.jsonl", export)]
    answer = client.post("/pages/upload/", {"logs": files}).text
    assert "&lt;shopping&gt;.txt" in answer
    assert "Bring me back." in page_of(client, Session.objects.get(name=session.name))


def test_other_users_sessions_are_nowhere(client, archive, stranger):
    theirs = archive("SECRET words.", LONG, "More.", "Done.", user=stranger, title="SECRET")
    save_note(theirs, "notes", "SECRET")
    roll_over(theirs)
    Incident.objects.create(kind="fault", session=theirs, text="SECRET")
    lists = [f"/admin/engine/{model}/" for model in ("note", "event", "window", "session")]
    completions = "/admin/autocomplete/?app_label=engine&model_name=note&field_name=session"
    for path in ["/", "/search/?q=words", "/engine/", completions, *lists]:
        response = client.get(path)
        assert (response.status_code, "SECRET" in response.text) == (200, False), path
    for path in (f"/sessions/{theirs.name}/", f"/pages/sessions/{theirs.pk}/events/1/"):
        assert client.get(path).status_code == 404
    for action in ("rollover", "undo", "rescue"):
        assert client.post(f"/pages/sessions/{theirs.pk}/{action}/", {"name": "notes"}).status_code == 404
    for dialog in ("note", "note/versions", "pin", "unpin"):
        assert (
            client.post(f"/pages/{dialog}/?session={theirs.pk}", {"name": "notes", "text": "Mine."}).status_code == 404
        )
    client.post("/admin/engine/note/add/", {"session": theirs.pk, "name": "notes", "text": "Mine."})
    client.post(f"/admin/engine/note/{theirs.notes.get().pk}/change/", {"text": "Mine."})
    assert theirs.notes.get().text == "SECRET"


def test_stated_window_is_shown_and_a_stranger_cannot_reset_it(client, stranger, archive):
    learned = [{"trait": "window_tokens", "value": 32_768, "until": 1 << 40}]
    limit = ModelTraits.objects.create(user=archive("Hello.").user, upstream="mine", model="small", learned=learned)
    reset = f"/pages/limits/{limit.pk}/reset/"
    assert "32,768" in client.get("/engine/").text
    other = type(client)()
    other.force_login(stranger)
    assert "32,768" not in other.get("/engine/").text
    other.post(reset)
    assert ModelTraits.objects.exists()
    client.post(reset)
    assert not ModelTraits.objects.exists()


def test_fault_that_could_not_be_written_is_shown(client, archive, monkeypatch):
    monkeypatch.setattr(incidents, "unsaved", [])
    incidents.fault("Archiving", OSError("disk full"), archive("Hello."))
    assert "Archiving failed: OSError: disk full" in client.get("/engine/").text


def test_pasted_error_is_classified_with_its_sizes(client):
    verdict = client.post("/pages/classify/", {"text": "prompt is too long: 213462 tokens > 200000 maximum"}).text
    assert all(part in verdict for part in ("Context overflow", "Request: 213,462", "Window: 200,000"))
    assert "Not an overflow" in client.post("/pages/classify/", {"text": "Rate limit reached", "status": 429}).text
