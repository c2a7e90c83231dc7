"""How notes are stored, and what a person's save, deletion or restoring makes of them."""

import io
import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.archive import notes, trees
from engine.archive.models import Note, Session
from engine.archive.notes import Notebook, Project
from engine.archive.sessions import named, owner
from engine.context.authorship import attributed, merged, text_of
from engine.context.events import Block, Kind, Role
from engine.context.notes import NoteHistory, Version, shared_start
from engine.maintenance.forgetting import forget
from engine.operations.notes import Saved, restore_note, save_note
from engine.operations.pins import pin
from engine.transfer.exporting import as_json_lines
from engine.transfer.importing import import_log

pytestmark = pytest.mark.quick
UNIQUE = count()


@pytest.fixture
def session(db):
    yield named(owner().pk, "noted").session
    for each in Session.objects.all():
        trees.drop(each)


@pytest.fixture(params=["session", "project"])
def scope(request, session):
    return session if request.param == "session" else Project(session.user_id, "/srv/shop")


def model_writes(scope, *texts, name="notes"):
    def write(book):
        for text in texts:
            if isinstance(scope, Session):
                reply = book.of.add(book.head, Block(Role.ASSISTANT, Kind.TEXT, "Noted."))
                book.of.session.move_head(reply.seq)
            book.commit(Note(name=name, text=text, at=book.head))

    notes.transact(scope, write)


def lines_of(scope, name="notes"):
    return notes.look(scope, lambda book: book.history(name).lines_on(book.places))


def read(scope, name="notes"):
    return text_of(lines_of(scope, name))


def moved(session, change=lambda line: line):
    """The session, exported and imported again."""
    lines = [json.dumps(change(json.loads(line))) for line in as_json_lines(session)]
    forget(session)
    return import_log(owner(), "export.jsonl", io.BytesIO("\n".join(lines).encode())).session


def test_a_note_is_stored_as_it_grows_and_exported_whole(session):
    lines = [f"Finding {n}: {'detail ' * 40}" for n in range(200)]
    model_writes(session, *("\n".join(lines[: n + 1]) for n in range(200)))
    whole = "\n".join(lines)
    assert [json.loads(line) for line in as_json_lines(session)][-2]["text"] == whole
    for each in (session, None):
        stored = each or moved(session)
        assert sum(len(row.text) for row in stored.notes.all()) == len(whole) and read(stored) == whole


@pytest.mark.parametrize("with_versions", [True, False])
def test_pins_go_with_an_export(session, with_versions):
    pin(session, "Use tabs.\nAlways.")
    session = moved(session, lambda line: line if with_versions or line["type"] != "note" else {"type": "unknown"})
    assert notes.look(session, lambda book: book.pins) == ("Use tabs.\nAlways.",)


def test_a_projects_notes_go_with_an_export_and_replace_none_that_it_has(session):
    trees.transact(session, lambda tree: (tree.session.set_project("/srv/shop"), tree.save()))
    project = Project(session.user_id, "/srv/shop")
    model_writes(project, "Old.", "Newer.")
    save_note(project, "rules", "Be brief.")
    pin(project, "Never push.")
    export = b"".join(as_json_lines(session))
    forget(session)
    Note.objects.all().delete()
    save_note(project, "rules", "Be thorough.")
    import_log(owner(), "export.jsonl", io.BytesIO(export))
    book = Notebook(project)
    assert [text for _, text in book.history("notes").texts()] == ["Old.", "Newer."]
    assert (read(project, "rules"), book.pins) == ("Be thorough.", ("Never push.",))


@given(st.lists(st.tuples(st.integers(0, 900), st.text("ab\n", max_size=5), st.integers(0, 150)), max_size=8))
def test_every_version_comes_back_as_it_was_written(edits):
    texts, versions = [""], []
    for keep, piece, times in edits:
        texts.append(texts[-1][:keep] + piece * times)
        shared = shared_start(*texts[-2:])
        versions.append(Version("notes", shared, texts[-1][shared:], 0, 0, 0))
    assert [NoteHistory(versions).text(i) for i in range(len(versions))] == texts[1:]


def test_a_persons_lines_are_recognised_in_an_export_that_does_not_name_them(session):
    model_writes(session, "Plan: herbs.")
    save_note(session, "notes", "Plan: herbs.\nUse tabs.")
    session = moved(session, lambda line: {k: v for k, v in line.items() if k not in ("userLines", "place")})
    model_writes(session, "Plan: roots.")
    assert read(session) == "Plan: roots.\nUse tabs."


def test_a_save_is_merged_with_what_the_model_wrote_meanwhile_and_may_be_sent_twice(scope):
    model_writes(scope, "One.\nTwo.", "One.\nTwo.\nThree.")
    for _ in range(2):
        saved = save_note(scope, "notes", "First.\r\nTwo.\r\nMine.", base="One.\r\nTwo.")
        assert saved == Saved(True, "First.\nTwo.\nThree.\nMine.")
    model_writes(scope, "Afresh.")
    assert read(scope) == "Afresh.\nFirst.\nMine."


def test_a_conflict_writes_nothing_and_settling_it_leaves_the_models_lines_the_models(scope):
    model_writes(scope, "Plan: herbs.\nPort 80.", "Plan: roots.\nPort 81.")
    edit = scope, "notes", "Plan: trees.\nPort 80.", "Plan: herbs.\nPort 80."
    assert (refused := save_note(*edit)) == Saved(False, "Plan: roots.\nPort 81.") and scope.notes.count() == 2
    assert save_note(*edit, seen=refused.text).text == "Plan: trees.\nPort 80."
    model_writes(scope, "Port 82.")
    assert read(scope) == "Port 82.\nPlan: trees."


def test_an_edit_that_names_no_base_does_not_take_over_the_models_outdated_lines(scope):
    model_writes(scope, "Port 80.", "Port 81.")
    save_note(scope, "notes", "Port 80.\nMine.")
    model_writes(scope, "Port 82.")
    assert read(scope) == "Port 82.\nMine."


@pytest.mark.parametrize("kept", ["```\nmake\n```\n", ""], ids=["beside the model's", "in its place"])
def test_a_persons_code_block_keeps_its_shape(scope, kept):
    block = "```\nif (a) {\n  if (b) {\n\n  }\n}\n}\n```"
    model_writes(scope, "```\nmake\n```")
    save_note(scope, "notes", kept + block, base="```\nmake\n```")
    model_writes(scope, "Run:\n```\nmake test\n```")
    assert read(scope) == f"Run:\n```\nmake test\n```\n{block}"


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
    base, one, other = (attributed(text, []) for text in ("a\nb\nc", one, other))
    for lines in (merged(base, one, other), merged(base, other, one)):
        assert (lines if lines is None else text_of(lines)) == result


def test_a_restored_version_has_the_persons_lines_of_its_time_and_what_came_meanwhile(scope):
    save_note(scope, "notes", "Use tabs.")
    model_writes(scope, "Plan: herbs.")
    save_note(scope, "notes", "")
    assert restore_note(scope, "notes", 1, base="").text == "Plan: herbs.\nUse tabs."
    model_writes(scope, "Plan: roots.\nUse tabs.", "Plan: roots.\nUse tabs.\nLate.")
    assert restore_note(scope, "notes", 1, base="Plan: roots.\nUse tabs.").text == "Plan: herbs.\nUse tabs.\nLate."
    assert not restore_note(scope, "notes", 4, base="Plan: weeds.\nUse tabs.").ok


MOVES = ("write", "append", "shuffle", "add", "remove", "open", "restore", "rewind")


@pytest.mark.parametrize("of_project", [False, True])
@settings(max_examples=120)
@given(st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 20)), min_size=4, max_size=18))
def test_no_order_of_changes_loses_a_persons_line_or_gives_them_the_models(db, of_project, moves):
    """A person's lines start with `u`, and the model's with `m`. Each edit begins from the text last opened."""
    name = f"any-{next(UNIQUE)}"
    scope = Project(owner().pk, f"/srv/{name}") if of_project else named(owner().pk, name).session
    opened, theirs, ever = "", set(), set()
    for move, n in moves:
        new, now, shown = next(UNIQUE), read(scope), opened.split("\n") if opened else []
        if move in ("write", "append", "shuffle"):
            kept = {"write": [], "append": now.split("\n"), "shuffle": now.split("\n")[::-1][n % 2 :]}[move]
            model_writes(scope, "\n".join(filter(None, [*kept, f"m{new}"])))
        elif move in ("add", "remove"):
            if move == "add":
                shown.insert(n % (len(shown) + 1), f"u{new}")
                theirs, ever = theirs | {f"u{new}"}, ever | {f"u{new}"}
            elif shown:
                theirs = theirs - {shown.pop(n % len(shown))}
            if not (saved := save_note(scope, "notes", "\n".join(shown), opened)).ok:
                assert save_note(scope, "notes", "\n".join(shown), opened, saved.text).ok
        elif move == "open":
            opened = now
        elif move == "restore" and (versions := scope.notes.count()):
            restore_note(scope, "notes", n % versions, opened)
        elif move == "rewind" and not of_project:
            trees.transact(
                scope, lambda tree, n=n: (tree.session.move_head(n % (tree.session.last_seq + 1)), tree.save())
            )
        assert theirs <= {line.text for line in lines_of(scope) if line.is_users} <= ever
    if not of_project:
        trees.drop(scope)
