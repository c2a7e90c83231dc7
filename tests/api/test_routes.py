"""What the routes answer."""

from urllib.parse import quote

import pytest

from tests.api.conftest import bearer
from tests.rig import ANCHOR, Agent


def get(agent, route, **query):
    return agent.server.api("GET", f"/sessions/{quote(agent.session, safe='')}/{route}", **query)


def test_state_without_a_session(server):
    assert server.fetch("GET", "/api/state").status == 400
    assert server.fetch("POST", "/api/state?sessionId=x", {}).status == 405
    assert server.state("nobody\0") == {"ok": False, "reason": "no-live-agent"}


def test_the_grey_state_is_the_rollovers_own_refusal(server):
    agent = Agent(server)
    agent.ask("Hello.", "Hi.")
    state, refused = agent.state(), agent.post("rollover")
    assert (state["archivable"], refused["ok"]) == (False, False)
    assert state["reason"] in refused["receipt"]


def test_preview_rollover_and_undo(server, busy):
    before = server.api("GET", "/engine")["rolloverCount"]
    assert busy.post("rollover", preview="true")["ok"]
    assert (busy.state()["windowNo"], get(busy, "windows")["items"]) == (1, [])

    opened = busy.post("rollover")
    (window,) = get(busy, "windows")["items"]
    assert (opened["windowNo"], window["receipt"]) == (2, opened["receipt"])
    assert window["anchor"].startswith(ANCHOR)
    probe = server.api("GET", "/engine")
    assert (probe["rolloverCount"], probe["lastRolloverTrigger"]) == (before + 1, "manual")

    assert busy.post("undo")["ok"]
    assert [window["trigger"] for window in get(busy, "windows", after=2)["items"]] == ["undo"]


def test_texts_come_back_verbatim(server):
    agent, odd = Agent(server), "half \ud83d nul \0 {{ tag }} <b>   wombat"
    agent.ask(odd, "Seen.")
    assert odd in agent.archived()
    assert get(agent, "search", q="wombat")["items"][0]["snippet"] == odd


@pytest.mark.parametrize("name", ["a/b/events", "/a//b/", "50%25 ?#&+", "x" * 300])
def test_a_session_id_may_hold_anything(server, name):
    agent = Agent(server)
    agent.session = agent.headers["x-session-id"] = name
    agent.work("Build it.", 4000, 4000, 10)
    assert "Build it." in agent.archived()
    assert agent.post("rollover")["windowNo"] == agent.state()["windowNo"] == 2


def test_pages_of_events_meet_and_stop_at_500(server):
    agent = Agent(server).preload("Run them all.", *["ok"] * 260)
    agent.ask("Go on.", "Done.")
    first = get(agent, "events", limit=9999)["items"]
    rest = get(agent, "events", after=500)["items"]
    assert len(first) == 500
    assert [event["seq"] for event in first + rest] == list(range(1, 501 + len(rest)))
    assert rest[-1]["text"] == "Done."


def test_sessions_come_newest_first(server, busy):
    newer = Agent(server)
    newer.ask("Hello.", "Hi.")
    pages = [server.api("GET", "/sessions", offset=offset, limit=1) for offset in (0, 1)]
    assert [row["id"] for page in pages for row in page["items"]] == [newer.session, busy.session]
    assert pages[0]["count"] >= 2
    assert pages[1]["items"][0]["title"] == "Fix the PRIVATE billing export."


def test_the_model_reads_an_edited_note(server, busy):
    written = server.api("PUT", f"/sessions/{busy.session}/notes", {"text": "Use UTC."})
    assert ([(note["name"], note["text"]) for note in written["items"]], written["stale"]) == (
        [("notes", "Use UTC.")],
        False,
    )
    assert "Use UTC." in busy.use("ctx_notes", op="read")
    assert get(busy, "notes")["stale"]


def test_rescue_status_is_the_typed_commands_report(busy):
    report = get(busy, "rescue")["receipt"]
    assert report.splitlines()[0] == busy.ask("/rescue status").text.splitlines()[0]


def test_a_stated_window_is_listed_and_can_be_reset(server):
    agent = Agent(server, window=16_000, told=False).preload("Read it all.", *[3000] * 8)
    agent.ask("Go on.", "Going.")

    def stated():
        return [limit for limit in server.api("GET", "/limits")["items"] if limit["model"] == agent.model.name]

    (limit,) = stated()
    assert limit["windowTokens"] == agent.state()["windowTokens"] == 16_000
    assert server.fetch("DELETE", f"/api/limits/{limit['id']}", None, bearer(server.token)).status == 204
    assert stated() == []


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ({"text": "prompt is too long: 210000 tokens > 200000 maximum", "status": 400}, ["overflow", 210_000, 200_000]),
        ({"text": "Rate limit reached \ud83d\0", "status": None}, ["other", None, None]),
    ],
)
def test_estimate(server, error, verdict):
    answer = server.api("POST", "/rescue/estimate", error)
    assert [answer[key] for key in ("kind", "requestTokens", "windowTokens")] == list(verdict)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [(b"{", 400, "JSON"), (b"[" * 200_000, 400, "JSON"), (b"{}", 422, "text"), (b" " * 3_000_000, 413, "2.5")],
    ids=["broken", "nested", "empty", "huge"],
)
def test_a_bad_body_is_told_why(server, body, status, cause):
    response = server.fetch("POST", "/api/rescue/estimate", body, bearer(server.token))
    assert (response.status, cause in response.text) == (status, True)
