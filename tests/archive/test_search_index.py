import pytest

from engine.archive.compression import pack
from engine.archive.models import Event, IndexMark, IndexSegment, IndexShard
from engine.search import catch_up, forget, indexing, problems, store, sweep
from tests.archive.searched import Searched

pytestmark = pytest.mark.django_db

TEXTS = [f"order {n} of customer c{n % 7} is {'late' if n % 5 else 'lost'}" for n in range(120)]


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(indexing, "SEGMENT_SIZE", 400)
    monkeypatch.setattr(indexing, "_SMALL", 20)


def rows():
    return [model.objects.count() for model in (IndexMark, IndexSegment, IndexShard)]


def test_an_index_grown_step_by_step_answers_like_one_built_at_once(small_segments):
    grown, built = Searched("grown"), Searched("built")
    for text in TEXTS:
        grown.ask(text)
        catch_up(grown.id)
    built.ask(*TEXTS)
    for query in ("which orders of c3 were lost?", "order 77", "late"):
        assert grown.seqs(query) == built.seqs(query) != []
    assert 1 < len(store.sizes(grown.id)) < 10
    assert problems(grown.id) == problems(built.id) == []


def test_an_event_larger_than_a_segment_is_one_hit(small_segments):
    session = Searched()
    seq = session.result("bash", " ".join(f"needle w{n}" for n in range(4000)))
    assert session.seqs("needle") == session.seqs("w3999") == [seq]
    assert len(store.sizes(session.id)) > 1
    assert problems(session.id) == []


def test_a_sweep_with_nothing_to_do_is_one_query(django_assert_num_queries):
    for name in "abc":
        Searched(name).ask("A reminder leaves nothing to index.", tag="reminder" * (name == "c"))
    sweep()
    assert rows()[:2] == [3, 2]
    with django_assert_num_queries(1):
        sweep()


def test_a_writer_that_comes_second_adds_nothing_twice():
    session = Searched()
    session.ask(*TEXTS)
    catch_up(session.id)
    before = rows()
    assert not store.advance(session.id, store.Mark(), store.Mark(120), [b"table"], 1, [])
    assert rows() == before


@pytest.mark.parametrize("remove", [lambda session: forget(session.id), lambda session: session.row.user.delete()])
def test_nothing_is_left_of_a_forgotten_session(remove):
    session = Searched()
    session.ask(*TEXTS)
    sweep()
    remove(session)
    assert rows() == [0, 0, 0]


@pytest.mark.parametrize("damage", [lambda shards: shards.update(body=b"junk"), lambda shards: shards.delete()])
def test_a_damaged_index_is_reported_and_mends_at_the_next_event(damage):
    session = Searched()
    session.ask(*TEXTS)
    sweep()
    damage(IndexShard.objects.filter(number=1))
    assert "damaged" in problems(session.id)[0]
    session.ask("One more.")
    sweep()
    assert session.seqs("order 77")[0] == 78
    assert problems(session.id) == []


def test_an_event_that_changed_under_the_index_is_reported():
    session = Searched()
    session.ask(*TEXTS)
    sweep()
    session.ask("Being behind is no problem.")
    assert problems(session.id) == []
    Event.objects.filter(seq=9).update(body=pack("something else"))
    assert "from #9" in problems(session.id)[0]


def test_a_damaged_event_does_not_hide_the_others():
    session = Searched()
    session.ask("The ledger is lost.", "The ledger is found.")
    Event.objects.filter(seq=1).update(body=b"junk")
    assert session.seqs("ledger") == [2]
