"""What a server keeps in memory."""

import pytest

from engine.archive import sessions, trees
from engine.context.events import Block, Kind, Role

pytestmark = pytest.mark.django_db


def is_kept(name):
    return trees.cached(sessions.owner().pk, name) is not None


@pytest.fixture
def work(monkeypatch):
    """Adds more to a session than the first room holds."""
    monkeypatch.setattr(trees, "FIRST_BYTES", 1000)
    monkeypatch.setattr(trees, "_dropped", {})  # each test's rows have the same ids
    touched = []

    def work(name, *, save=True):
        tree = sessions.named(sessions.owner().pk, name)
        touched.append(tree.session)
        tree.transact(lambda tree: tree.add(tree.session.last_seq, Block(Role.USER, Kind.TEXT, "word " * 500)))
        if save:
            tree.save()
        trees.prune()
        return tree

    yield work
    for session in touched:
        trees.drop(session)


def test_a_session_that_is_over_makes_room_and_one_that_returned_stays(work):
    for name in ("lasting", "brief", "lasting", "another", "newest"):
        work(name)
    assert [name for name in ("lasting", "brief", "another", "newest") if is_kept(name)] == ["lasting", "newest"]
    assert len(work("brief").events) == 2


def test_what_is_not_yet_written_is_never_dropped(work):
    work("unwritten", save=False)
    work("newest")
    assert is_kept("unwritten")


def test_a_click_finds_the_very_tree_that_a_slow_step_holds(work):
    held = work("thinking")
    work("newest")
    assert trees.tree_of(held.session) is held


def test_agents_that_take_turns_do_not_push_each_other_out(work, settings, monkeypatch):
    monkeypatch.setattr(trees, "EMPTY_BYTES", 600_000)  # two get into the large tier
    server = settings.OPTIONS.server.model_copy(update={"cache_mb": 1})
    settings.OPTIONS = settings.OPTIONS.model_copy(update={"server": server})
    for name in "abcde" * 2:
        work(name)
    for name in "abcde":
        assert is_kept(name) == (name in "ab")
        work(name)
