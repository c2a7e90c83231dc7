import pytest
from django.contrib.auth.models import User

from engine import search
from engine.archive.compression import unpack
from engine.archive.models import Session
from engine.maintenance.forgetting import forget
from engine.operations.rollover import roll_over
from engine.transfer import replay
from engine.transfer.importing import import_log
from tests.logs.looking import live, shape, texts
from tests.logs.writers import MODEL, START, Claude, Codex, Dsh, OldDsh, OldPi, Pi
from tests.rig import filler, image

AWKWARD = "nul \0, half an emoji \ud83d, 中文, \u2028 and <|endoftext|>\r\n  "


def test_every_text_is_archived_once_and_verbatim(bring, log):
    log.work("one").ask(AWKWARD).reply(f"said {AWKWARD}", f"got {AWKWARD}")
    session = bring(log).session
    assert [text for text in texts(session) if not text.startswith("{")] == log.texts
    assert {event.name for event in session.events.filter(kind="tool_result")} == {"bash"}


def test_a_session_keeps_its_id_model_and_times(bring, log):
    bring(log.work("one"))
    session = Session.objects.get()
    assert (session.name, session.agent, session.model) == (log.session, log.agent, MODEL)
    assert session.title == "Please do one."
    assert START <= session.created.timestamp() < session.updated.timestamp() < log.time
    assert all(START <= event.time < log.time for event in session.events.all())


def test_nothing_is_claimed_of_where_a_logs_agent_would_compact(bring, log, settings):
    settings.OPTIONS = settings.OPTIONS.model_copy(update={"windows": {"*": 1_000_000}})
    session = bring(log.work("one")).session
    assert (session.window_tokens, session.cap_tokens) == (1_000_000, 0)


def test_the_agents_title_replaces_the_first_request(bring, log):
    bring(log.work("one"))
    log.entitle("Its own title")
    assert bring(log).session.title == "Its own title"


@pytest.mark.parametrize(
    ("child", "name", "parent", "forked_from"),
    [
        (Dsh("child", parentSession="main"), "child", "main", ""),
        (Dsh("child", parentSession="main", isSeeded=True), "child", "main", "main"),
        (Claude("main", isSidechain=True, agentId="a1"), "main:a1", "main", ""),
        (Codex("child", source={"subagent": {"thread_spawn": {"parent_thread_id": "main"}}}), "child", "main", ""),
        (Codex("child", forked_from_id="main"), "child", "", "main"),
        (Pi("child", parentSession="/sessions/2025-01-01T00-00-00Z_main.jsonl"), "child", "", "main"),
    ],
)
def test_a_session_keeps_its_parent(bring, child, name, parent, forked_from):
    session = bring(child.work("one")).session
    assert (session.name, session.parent_name, session.forked_from) == (name, parent, forked_from)


def test_compactions_become_windows_and_what_they_hid_is_found(bring, log):
    log.work("one").work("otter").work("three").compact("First summary.").work("four").work("five")
    session = bring(log.compact("Second summary.").work("six")).session
    windows = list(session.windows.order_by("number"))
    assert [(window.number, window.trigger) for window in windows] == [(2, "compaction"), (3, "compaction")]
    assert "First summary." in windows[0].anchor
    assert START < windows[0].created.timestamp() < windows[1].created.timestamp() < log.time
    assert session.window_no == 3
    assert live(session).count("Second summary.") == 1
    assert "six output one" in live(session)
    assert not any(gone in live(session) for gone in ("otter", "First summary.", "four output"))
    assert any("otter output one" in hit.snippet for hit in search.find([session.pk], "otter output").hits)


@pytest.mark.parametrize("log", [Dsh, OldDsh, Pi, OldPi], indirect=True)
def test_the_tail_that_a_compaction_kept_stays_live_and_is_not_doubled(bring, log):
    session = bring(log.work("one").work("two").compact("Summary.")).session
    assert [live(session).count(text) for text in ("Please do two.", "two output one", "one output")] == [1, 1, 0]
    assert all(texts(session).count(text) == 1 for text in log.texts)


@pytest.mark.parametrize("endings", [("A", "B"), ("", "")])
def test_summaries_that_open_alike_are_a_window_each(bring, log, endings):
    log.work("zero")
    for n, ending in enumerate(endings):
        bring(log.work(f"before{n}").work(f"kept{n}").compact("Alike. " * 100 + ending).work(f"after{n}"))
    imported = bring(log)
    assert (imported.events, imported.session.window_no, imported.session.windows.count()) == (0, 3, 2)
    assert "after0" not in live(imported.session)


def test_a_second_import_adds_only_what_is_new(bring, log):
    bring(log.work("one").work("two").compact("Summary.").work("three"))
    before = Session.objects.values().get()
    assert bring(log).receipt == "Please do one.: nothing new"
    assert Session.objects.values().get() == before
    imported = bring(log.ask("More?").reply("No."))
    assert (imported.events, imported.windows) == (2, 0)
    assert live(imported.session).endswith("More?\nNo.")


def test_an_older_copy_of_the_log_does_not_move_the_head_back(bring, log):
    older = log.work("one").data
    bring(log.work("two").compact("Summary.").work("three"))
    session = bring(older).session
    assert (session.window_no, live(session).endswith("Finished three.")) == (2, True)


def test_saving_in_batches_gives_the_same_session(bring, log, monkeypatch):
    log.work("one").work("two").compact("Summary.").work("three")
    whole = shape(bring(log).session)
    forget(Session.objects.get())
    monkeypatch.setattr(replay, "MESSAGES_AT_ONCE", 2)
    assert shape(bring(log).session) == whole


@pytest.mark.parametrize("log", [Claude, Codex, Pi], indirect=True)
def test_a_rewind_keeps_the_abandoned_branch_off_the_path(bring, log):
    session = bring(log.work("one").work("abandoned").rewind().work("three")).session
    assert all(texts(session).count(text) == 1 for text in log.texts)
    assert "abandoned" not in live(session)
    assert "Finished one.\nPlease do three." in live(session)


def test_a_pruned_result_is_kept_in_both_versions(bring):
    whole = filler("build", 3000)
    log = Dsh().ask("Build.").reply("Building.", whole).prune("head … tail").reply("Built.")
    session = bring(log).session
    assert {whole, "head … tail"} <= set(texts(session))
    assert session.used_tokens < 200
    assert bring(log).events == 0


def test_a_reply_that_broke_off_is_archived_but_not_on_the_path(bring):
    log = Pi().ask("Go.")
    log.write_reply("I was about to", "", [], ending="aborted")
    session = bring(log.ask("Stop.").reply("Stopped.")).session
    assert "I was about to" in texts(session)
    assert live(session) == "Go.\nStop.\nStopped."


def test_parallel_calls_logged_row_by_row_are_one_reply(bring):
    session = bring(Claude().ask("Go.").reply("Both.", "one", "two").reply("Done.")).session
    kinds = ["text", "text", "tool_call", "tool_call", "tool_result", "tool_result", "text"]
    assert [(e.kind, e.parent) for e in session.events.order_by("seq")] == list(zip(kinds, range(7), strict=True))


def test_a_sidechain_in_the_main_file_does_not_take_the_head(bring):
    log = Claude().ask("Main.").reply("Delegating.")
    log.fields, log.last = {"isSidechain": True}, None
    session = bring(log.work("side")).session
    assert (session.name, live(session)) == (log.session, "Main.\nDelegating.")
    assert "Finished side." in texts(session)


def test_a_notice_in_the_users_voice_is_no_request(bring):
    log = Dsh().ask("Delegate.").reply("Delegated.")
    notice = {"content": [{"type": "text", "text": "child done"}], "source": {"kind": "subagent", "form": "notice"}}
    log.row("user/message", notice, "append")
    assert [event.tag for event in bring(log).session.events.order_by("seq")] == ["", "", "injected"]


def test_an_image_keeps_its_bytes_and_counts_by_pixels(bring):
    log, data = Pi(), image(300, 250).text
    log.row("message", message={"role": "user", "content": [{"type": "image", "data": data, "mimeType": "image/png"}]})
    event = bring(log).session.events.get()
    assert (event.kind, event.text, event.media_tokens) == ("image", "[image 300×250]", 100)
    assert data in unpack(event.media)


def test_the_meter_follows_the_providers_last_report(bring, log):
    log.usage = 30_000
    session = bring(log.ask(filler("request", 20_000)).reply("Read.")).session
    assert session.used_tokens == 30_000
    assert [record.input for record in session.usage_records.all()] == [30_000]


def test_an_imported_session_can_be_rolled_over(bring, log):
    session = bring(log.ask("Build.").reply("Building.", filler("build", 5000)).reply("Built.")).session
    assert roll_over(session).ok
    assert bring(log).session.window_no == 2


def test_two_users_get_a_session_each(bring, log, tmp_path):
    bring(log.work("one"))
    with log.save(tmp_path).open("rb") as file:
        assert import_log(User.objects.create(username="guest"), "log", file).events
    assert Session.objects.filter(name=log.session).count() == 2


def test_providers_errors_are_kept_once_where_they_happened(bring):
    pi, claude = Pi().ask("Go."), Claude().ask("Go.")
    pi.row("message", message={"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "529 busy"})
    claude.row("assistant", message={"content": [{"type": "text", "text": "529 busy"}]}, isApiErrorMessage=True)
    for log in (pi, claude):
        bring(log)
        session = bring(log.work("again")).session
        assert list(session.refusals.values_list("at", "error")) == [(1, "529 busy")]
