import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.search import find, finding, sweep
from tests.archive.searched import NOON, Searched

LOG = "".join(f"step {n}: compiled and linked\n" for n in range(4000))


@pytest.fixture
def session(db):
    session = Searched()
    session.chatter()
    return session


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The release code is ZEBRA-7741.", "what was the release code?"),
        ("We bought two licences and chose Redis.", "Which one did we choose to buy?"),
        ("Migrating the invoices broke twice.", "invoice migration"),
        ("Ask Zoë at the café.", "zoe cafe"),
        ("see /srv/app/foo_bar.py for it", "foo_bar.py"),
        ("see /srv/app/foo_bar.py for it", "app/foo_bar.py"),
        (r"see C:\srv\app\Ledger.cs for it", "app/ledger.cs"),
        ("def fetchUserProfile(): pass", "user profile"),
        ("def fetchUserProfile(): pass", "fetch_user_profile"),
        ("MAX_RETRY_COUNT = 3", "retryCount"),
        ("class HTTPServerError", "server"),
        ("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "9fceb02"),
        ("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "9fceb02d0ae5"),
        ("job 3f2b8c1e-9d4a-4e7b-a1c2-5d6e7f8a9b0c", "3F2B8C1E-9D4A-4E7B-A1C2-5D6E7F8A9B0C"),
        ("pkg@1.2.3 is pinned", "1.2.3"),
        ("if (a?.b ?? c) {}", "??"),
        ("Shipped 🎉", "🎉"),
        ("发布窗口定在周五晚上", "窗"),
        ("发布窗口定在周五晚上", "窗口"),
        ("发布窗口定在周五晚上", "发布窗口定在周五"),
        ("发布窗口定在周五晚上", "我们的发布是什么时候？"),
        ("请把Redis的超时改成30秒", "redis 超时"),
        ("リリースは金曜日です", "金曜"),
        ("Сборка сломалась", "СБОРКА"),
        ("half an emoji \ud83d and a \x00 nul", "emoji nul"),
        ("half an emoji \ud83d and a \x00 nul", '"\ud83d and a \x00"'),
    ],
)
def test_what_is_asked_for_comes_first(session, text, query):
    seq = session.ask(text)
    session.chatter()
    best = session.hits(query)[0]
    assert (best.seq, best.snippet) == (seq, text)


def test_a_hit_says_where_it_is_and_what_it_costs(session):
    session.window = 3
    seq = session.result("bash", "x" * 391 + " deadlock")
    [hit] = session.hits("deadlock")
    assert (hit.session_id, hit.seq, hit.window, hit.time, hit.tokens) == (session.id, seq, 3, NOON + seq, 100)
    assert (hit.role, hit.kind, hit.tool) == ("tool", "tool_result", "bash")


def test_quotes_find_the_string_and_nothing_else(session):
    session.say("refused the connection", "connection was refused")
    whole = session.result("bash", "curl: Connection refused")
    inside = session.result("bash", "reconnection refusedly")
    assert session.seqs('"connection refused"') == [whole, inside]
    assert session.seqs('"connection accepted"') == []


def test_words_that_stand_as_typed_beat_words_that_are_repeated(session):
    exact = session.result("bash", "a long line of other words, and then: cannot open ledger, and more other words")
    session.result("bash", "ledger ledger open open cannot")
    assert session.seqs("cannot open ledger")[0] == exact


def test_a_whole_name_is_not_buried_under_its_parts(session):
    seq = session.result("read", "user_id = 7")
    session.say(*["The user is here.", "The id is there."] * 10)
    assert session.seqs("user_id") == [seq]


def test_arguments_are_read_through_their_json_escapes(session):
    seq = session.call("write", path="a.py", content='first\nsecond "quoted" 发票合计')
    assert [session.seqs(query) for query in ("second", "发票", '`second "quoted"`')] == [[seq]] * 3


def test_a_reply_is_found_by_the_words_of_its_question(session):
    session.ask("Which database should the billing service use?")
    answer = session.say("PostgreSQL, without a doubt.")
    session.chatter()
    assert answer in session.seqs("what database did we pick for billing?")[:2]
    assert answer not in session.seqs("billing")


@pytest.mark.parametrize("query", ["why did the ledger deadlock?", '"edger hit a dead"', "死锁"])
def test_the_passage_comes_from_deep_inside_a_long_event(session, query):
    text = f"the ledger opens\n{LOG}the ledger hit a deadlock 死锁\n{LOG}"
    seq = session.result("bash", text)
    hit = session.hits(query)[0]
    assert hit.seq == seq
    assert "the ledger hit a deadlock" in hit.snippet
    assert len(hit.snippet) <= 400
    assert text[hit.offset :].startswith(hit.snippet)


def test_filters_narrow_before_the_limit_does(session):
    asked, read = session.ask("Look at the ledger and more."), session.result("Read", "the ledger is there")
    session.window = 2
    session.say(*["ledger"] * 30)
    assert session.seqs("ledger", role="user") == [asked]
    assert session.seqs("ledger", tool="read") == [read]
    assert set(session.seqs("ledger", window=1)) == {asked, read}
    assert session.seqs("ledger", role="user", window=2) == session.seqs("ledger", window=-(10**30)) == []
    assert [len(session.seqs("ledger", limit=limit)) for limit in (0, 3, 10**30)] == [0, 3, 32]


@pytest.mark.parametrize("query", ["what is the release code?", "ZEBRA-7741", '"release code"'])
@pytest.mark.parametrize("tool", ["ctx_history", "turnleaf_ctx_history", "ctx_notes", "context_rescue", ""])
def test_our_own_recalls_never_outrank_their_originals(session, tool, query):
    original = session.result("bash", f"{LOG}release code: ZEBRA-7741\n{LOG}")
    session.call(tool or "ctx_history", "hidden", op="search", query=query)
    session.result(tool, "what is the release code? release code: ZEBRA-7741", "hidden")
    assert session.seqs(query)[0] == original


def test_notes_are_found_and_reminders_are_not(session):
    note = session.call("ctx_notes", "hidden", op="write", text="The budget is tight.")
    session.ask("Half of the budget is used.", tag="reminder")
    session.ask("/smart-compact budget", tag="command")
    assert session.seqs("budget") == [note]


def test_only_the_sessions_named_are_searched(session):
    fork, stranger = Searched("fork"), Searched("stranger")
    for each in (session, fork, stranger):
        each.ask("The vault is in Basel.")
    assert {hit.session_id for hit in find([session.id, fork.id], "where is the vault?").hits} == {session.id, fork.id}
    assert find([], "vault").hits == Searched("empty").hits("vault") == []


PIECES = st.sampled_from([*"\"'`*()[]^:-+%_\\ \0\n“”İß\ud83d\u0301窗", " AND ", "NEAR(", "the", "step", "a" * 3000])


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(PIECES | st.text(max_size=4), max_size=8).map("".join))
def test_no_query_is_a_syntax_error_and_each_finds_its_own_text(session, text):
    seq = session.ask(text)
    hits = session.hits(text, limit=1000)
    assert all(hit.snippet for hit in hits)
    assert seq in [hit.seq for hit in hits] or not text.strip()


def test_the_command_shows_the_owners_hits_as_plain_text(session, capsys):
    seq = session.result("bash", "\x1b[2J[bold]ledger\nlocked \ud83d")
    Searched("theirs", User.objects.create(username="other")).ask("ledger")
    call_command("search", "the", "ledger", "--reindex")
    assert capsys.readouterr().out.splitlines() == [
        "Indexed 1 session(s).",
        f"main #{seq} · tool tool_result bash · window 1 · 2026-01-01 12:00Z · ~6 tokens",
        "    �[2J[bold]ledger locked �",
        "",
    ]
    call_command("search", "ledger", "--session=main", "--role=user")
    assert capsys.readouterr().out.startswith("No hits.")


@pytest.mark.parametrize(
    ("arguments", "cause"), [([], "Say what"), (["x", "--limit=0"], "at least 1"), (["x", "--session=y"], "No session")]
)
def test_the_command_names_what_is_wrong(db, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("search", *arguments)


def test_what_was_said_or_written_comes_before_what_was_read(session):
    text = "the limit for a retry is seven"
    said, written, read = session.say(text), session.call("edit", text=text), session.result("read", text)
    assert session.seqs("retry limit")[2] == read and {said, written} < set(session.seqs("retry limit"))


def test_among_many_sessions_a_decision_is_not_lost_under_the_code_that_names_it(db):
    sessions = [Searched(f"s{n}") for n in range(60)]
    for each in sessions:
        each.result("read", "queue = broker.connect()")
    decided = sessions[-1].say("The broker for the queue is NATS.")
    best = find([each.id for each in sessions], "queue broker").hits[0]
    assert (best.session_id, best.seq) == (sessions[-1].id, decided)


@pytest.mark.parametrize("query", ['"hit a deadlock"', "why did the ledger deadlock?"])
def test_a_search_does_not_wait_for_a_huge_result_and_says_so(session, monkeypatch, query):
    monkeypatch.setattr(finding, "CATCH_UP_TOKENS", 10_000)
    seq = session.result("bash", f"{LOG}the ledger hit a deadlock\n{LOG}")
    found = find([session.id], query)
    assert found.unindexed == {session.id: seq - 1} and "ledger hit a deadlock" in found.hits[0].snippet
    assert session.seqs("step 7") and not session.seqs(query, role="user")
    sweep()
    assert not find([session.id], query).unindexed and session.seqs(query)[0] == seq
