import json
from importlib import import_module

import pytest
from django.apps import apps
from django.db.models import BinaryField

from engine.agents.logs import LogError
from engine.archive import trees
from engine.archive.models import Note, Prompt, Session, UsageRecord
from engine.archive.notes import Notebook
from engine.maintenance.forgetting import forget
from engine.operations.notes import save_note
from engine.operations.rescue import rescue
from engine.operations.rollover import roll_over
from engine.operations.undo import undo
from engine.transfer.exporting import as_json_lines, as_markdown
from tests.logs.looking import live, texts
from tests.logs.writers import Codex, Pi
from tests.rig import filler, image

AWKWARD = "nul \0, half an emoji \ud83d, 中文\r\n\u2028"


@pytest.fixture
def session(bring):
    """With a row in every table."""
    log = Codex()
    log.usage = 900
    log.work("one").work("abandoned").rewind().work("two").compact("Summary.").ask(AWKWARD)
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{image().text}"}
    log.row("response_item", type="message", role="user", content=[picture])
    session = bring(log.reply("Building.", filler("build", 5000)).reply("Built.")).session
    save_note(session, "plan", "First plan.")
    assert roll_over(session).ok
    assert undo(session).ok
    save_note(session, "plan", "Second plan.")
    rescue(session)
    return Session.objects.get()


def stored(session):
    """Every column of every row, as the database has it."""
    tables = [session.events, session.windows, session.notes, session.usage_records, session.rescues, Prompt.objects]
    rows = [
        list(Session.objects.all()),
        *(sorted(table.all(), key=lambda row: getattr(row, "hash", row.pk)) for table in tables),
    ]
    assert all(rows)
    return [
        {
            field.name: bytes(value) if isinstance(field, BinaryField) else value
            for field in row._meta.fields
            if field.name not in ("id", "session", "version") and (value := getattr(row, field.attname)) is not None
        }
        for table in rows
        for row in table
    ]


def test_export_then_import_gives_an_equal_session(bring, session):
    before, seen, lines = stored(session), live(session), list(as_json_lines(session))
    forget(session)
    imported = bring(b"".join(lines))
    assert (stored(imported.session), live(imported.session), imported.warnings) == (before, seen, [])
    assert list(as_json_lines(imported.session)) == lines
    assert AWKWARD in texts(imported.session)


def test_restoring_twice_changes_nothing(bring, session):
    before = stored(session)
    assert bring(b"".join(as_json_lines(session))).events == 0
    assert stored(session) == before


def test_an_export_that_was_cut_short_gives_what_it_has_and_the_rest_can_follow(bring, session):
    before, lines = stored(session), list(as_json_lines(session))
    forget(session)
    for end in range(len(lines) // 2, len(lines)):
        imported = bring(b"".join(lines[:end]) + lines[end][:5])
        assert "cut short" in imported.warnings[-1]
        assert live(imported.session)
    assert stored(bring(b"".join(lines)).session) == before


def test_an_older_export_does_not_undo_later_work(bring, session):
    older = b"".join(as_json_lines(session))
    assert roll_over(session).ok
    before = stored(session)
    bring(older)
    assert stored(session) == before


def test_an_export_with_a_hole_is_refused_whole(bring, session):
    lines = [line for line in as_json_lines(session) if b"Starting one." not in line]
    forget(session)
    with pytest.raises(LogError, match=r"line 7: event 3 is missing"):
        bring(b"".join(lines))
    assert not Session.objects.exists()


def test_an_export_never_overwrites_another_session_of_its_id(bring, session):
    data = b"".join(as_json_lines(session))
    forget(session)
    other = bring(Pi(session.name).ask("Mine.")).session
    with pytest.raises(LogError, match="turnleaf forget"):
        bring(data)
    assert texts(other) == ["Mine."]


def test_a_newer_format_is_refused(bring):
    with pytest.raises(LogError, match="Upgrade Turnleaf"):
        bring(b'{"type": "turnleaf", "version": 2}\n')


def test_the_formats_keys_stay(session):
    """Renaming a column must not change what old exports are read by."""
    promised = {
        "turnleaf": "version",
        "session": "name title agent model parentName forkedFrom created updated head windowNo",
        "prompt": "hash text",
        "event": "seq parent window role kind tag topic callId name failed tokens time key seal text extra media",
        "window": "number at cut first newest pointers excerpts text trigger previous created receipt",
        "note": "name text at byModel created",
        "reading": "seq window estimated input output cached systemHash toolsHash time",
        "rescue": "cause error steps ok receipt created",
        "end": "",
    }
    lines = {line["type"]: line for line in map(json.loads, as_json_lines(session))}
    assert list(lines) == list(promised)
    assert all(set(keys.split()) <= set(lines[kind]) for kind, keys in promised.items())


def test_markdown_has_every_event_window_and_note(session):
    page = b"".join(as_markdown(session)).decode()
    assert all(text in page for text in texts(session) if text != AWKWARD)
    assert [line.split(" · ")[0] for line in page.splitlines() if line.startswith("## ")] == [
        *(f"## Window #{number}" for number in range(1, session.windows.count() + 2)),
        *["## Note: plan"] * 2,
    ]


@pytest.mark.parametrize("text", ["```\nopen fence", "### [9] user", "<script>x</script>", "![x](http://localhost/x)"])
def test_text_cannot_break_out_of_its_place_in_the_markdown(bring, text):
    page = b"".join(as_markdown(bring(Pi().ask("Hi.").reply(text)).session)).decode()
    fence = "````" if "```" in text else "```"
    assert page.endswith(f"\n\n{fence}\n{text}\n{fence}\n\n")


def test_a_session_that_another_process_forgot_leaves_this_ones_memory(bring, session):
    other = bring(Pi().work("one")).session
    assert live(other) != live(session)
    Session.objects.filter(pk=session.pk).delete()
    assert session in trees.drop_forgotten()
    assert [bool(trees.cached(each.user_id, each.name)) for each in (session, other)] == [False, True]


def test_the_bill_comes_back_with_its_side_calls(session, bring):
    UsageRecord.calls.create(
        session=session, seq=1, window=1, estimated=0, time=1, aside=True, model="m", cost_usd=0.25
    )
    Session.objects.filter(pk=session.pk).update(cost_usd=0.25, budget_tokens=20_000)
    data = b"".join(as_json_lines(session))
    forget(session)
    back = bring(data).session
    assert (back.cost_usd, back.budget_tokens) == (0.25, 20_000)
    assert [call.cost_usd for call in UsageRecord.calls.filter(session=back, aside=True)] == [0.25]


def test_a_persons_lines_are_worked_out_where_the_archive_or_an_export_lacks_them(session, bring):
    def lines():
        return list(Note.objects.filter(name="list").order_by("id").values_list("user_lines", flat=True))

    trees.transact(session, lambda tree: (Notebook(tree).add(Note(name="list", text="the model's", at=0)), tree.save()))
    save_note(session, "list", "the model's\nmine")
    save_note(session, "list", "the model's\nmine\nmine too")
    recorded = lines()
    assert recorded == [None, ["mine"], ["mine\nmine too"]]

    Note.objects.update(user_lines=None)
    data = b"".join(as_json_lines(session))
    import_module("engine.migrations.0006_fill_user_lines").fill(apps, None)
    assert lines() == [None, ["mine"], ["mine", "mine too"]]
    forget(session)
    bring(data)
    assert lines() == recorded
