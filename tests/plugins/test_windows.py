"""Rollovers, tools, reminders and commands through a plugin alone."""

import pytest

from engine.context.events import ANCHOR_HEADER
from tests.plugins.plugin import Plugin, reminders_in, windows_in
from tests.rig.script import filler

BUDGET = 32_000


@pytest.fixture
def plugin(server):
    return Plugin(server, budget=BUDGET, toolPrefix="mcp__turnleaf__")


def test_hello_gives_what_to_offer_and_is_remembered(server):
    sender = {"api": 1, "agent": "dsh", "agentVersion": "9.9", "toolPrefix": "tl_"}
    welcome = server.api("POST", "/plugin/hello", sender)
    assert {"ctx_history", "new_context"} <= {tool["name"] for tool in welcome["tools"]}
    assert "tl_ctx_notes" in welcome["briefing"]
    assert "smart-compact" in [command["name"] for command in welcome["commands"]]
    assert ("dsh", "9.9") in [(c["agent"], c["agentVersion"]) for c in server.api("GET", "/plugin/heard")["items"]]


def test_a_call_needs_the_token_and_the_same_version(server):
    assert server.fetch("POST", "/api/plugin/hello", {"api": 1, "agent": "pi"}).status == 401
    signed_in = {"authorization": f"Bearer {server.token}"}
    response = server.fetch("POST", "/api/plugin/hello", {"api": 2, "agent": "pi"}, signed_in)
    assert response.status == 409
    assert "upgrade the server" in response.json["detail"]


def test_a_full_window_rolls_over_in_mid_turn_and_is_recalled(plugin):
    steps = plugin.work("Read every part.", *[2000] * 30)
    first, second = windows_in(steps)[:2]
    assert first["text"].startswith(f"{ANCHOR_HEADER}2 opened")
    assert "Read every part." in second["text"]
    assert "mcp__turnleaf__ctx_history" in second["text"]
    assert first["keep"] == "call"
    assert max(row["message"].get("usage", {}).get("input", 0) for row in plugin.log.rows if "message" in row) < BUDGET
    assert {window["trigger"] for window in plugin.api("GET", "/windows")["items"]} == {"pressure"}
    archived = plugin.archived()
    assert [archived.count(text) for text in plugin.log.texts] == [1] * len(plugin.log.texts)
    assert "part2" in plugin.uses("ctx_history", op="search", query="part2")["text"]
    assert not plugin.call("sync")["notices"]


def test_a_reminder_is_offered_until_it_is_given_and_is_not_the_users(plugin):
    plugin.log.ask("Go.").reply("Reading.", filler("big", 9000))
    offered = plugin.call("step")["reminders"]
    assert [reminder["id"] for reminder in offered] == ["1:25%"]
    assert plugin.step() == [offered[0]["text"]]
    assert reminders_in(plugin.work("Go on.", 10)) == []
    assert "25% full" not in plugin.compact("manual")["window"]["text"]


def test_a_reminder_comes_again_after_a_rewind(plugin):
    plugin.log.ask("Go.").reply("Reading.", filler("big", 9000)).reply("Read.")
    plugin.log.usage = 11_000
    assert len(reminders_in(plugin.work("First thought.", 10))) == 1
    plugin.log.rewind()
    assert len(reminders_in(plugin.work("Second thought.", 10))) == 1


def test_the_plugins_own_figures_count_where_the_log_lags(plugin):
    plugin.work("Read.", 4000, 4000, 4000, 4000)
    assert plugin.call("step")["rollover"] is None
    assert plugin.call("step", usedTokens=20_000, newChars=48_000)["rollover"] == "pressure"
    plugin.compact("due")
    assert plugin.call("step", usedTokens=20_000, newChars=48_000)["rollover"] is None


def test_the_button_asks_the_plugin_and_is_grey_when_it_would_refuse(plugin):
    plugin.work("Say hello.")
    assert "Too little" in plugin.call("sync", button=True)["button"]["reason"]
    assert not plugin.api("POST", "/rollover")["ok"]
    assert plugin.compact("manual")["action"] == "skip"
    plugin.work("Read.", 3000, 3000)
    assert plugin.call("sync", button=True)["button"]["enabled"]
    asked = plugin.api("POST", "/rollover")
    assert (asked["ok"], asked["windowNo"]) == (True, 1)
    assert plugin.call("sync")["rollover"] == "manual"
    answer = plugin.compact("due")
    assert answer["receipt"].startswith("✅ Window #2 opened")
    assert (answer["rollover"], answer["window"]["keep"]) == (None, "turn")
    assert "All done." in answer["window"]["text"]
    assert plugin.call("sync", button=True)["button"]["enabled"] is False


def test_the_words_after_a_command_are_in_the_window_and_undo_says_why_not(plugin):
    plugin.work("Read.", 3000, 3000)
    assert plugin.types("hello")["ok"] is None
    assert plugin.types("/smart-compact Mind the index.")["rollover"] == "manual"
    assert "Mind the index." in plugin.compact("due")["window"]["text"]
    undone = plugin.types("/turnleaf undo")
    assert not undone["ok"]
    assert "in place of its own history" in undone["receipt"]


def test_new_context_waits_until_there_is_enough_to_archive(plugin):
    plugin.work("Say hello.")
    assert plugin.uses("new_context")["rollover"] is None
    assert windows_in(plugin.work("Read.", 3000, 3000, 3000))
    assert plugin.api("GET", "/windows")["items"][-1]["trigger"] == "new_context"


def test_a_lost_answer_is_given_again(plugin):
    plugin.work("Read.", 3000, 3000)
    first, second = (plugin.call("compact", trigger="manual") for _ in range(2))
    assert first["window"] == second["window"]
    assert second["windowNo"] == 2


def test_a_result_too_large_for_the_model_is_quoted_in_part(server):
    plugin = Plugin(server, model="m-told32000-x")
    plugin.log.ask("Read the dump.").reply("Reading.", filler("dump", 60_000))
    window = plugin.compact("overflow")["window"]
    assert window["keep"] == "nothing"
    assert "Read the dump." in window["text"]
    assert "It is archived whole at seq" in window["text"]
    assert len(window["text"]) < 20_000


@pytest.mark.parametrize(
    ("error", "action"),
    [
        ("messages.2.content.0.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes", "open"),
        ("Rate limit reached. Please try again in 20s.", "skip"),
    ],
)
def test_a_refusal_opens_a_window_only_if_the_history_is_its_cause(plugin, error, action):
    plugin.log.ask("Look at it.").reply("Looking.", "a picture").write_reply("", "", [], "error")
    plugin.log.rows[-1]["message"]["errorMessage"] = error
    assert plugin.types("/rescue")["ok"] is (action == "open")
    answer = plugin.compact("refused", text=error)
    assert answer["action"] == action
    assert not answer["window"] or answer["window"]["keep"] == "nothing"


def test_a_tail_that_is_kept_verbatim_holds_no_reminder(plugin):
    plugin.log.ask("Read.")
    while not plugin.call("step")["rollover"]:
        plugin.step()
        plugin.log.reply("Reading.", filler(f"part{len(plugin.log.rows)}", 900))
        plugin.log.usage += 900
    call_id = plugin.call("compact", trigger="due", tail="verbatim")["window"]["callId"]
    start = next(i for i, row in enumerate(plugin.log.rows) if call_id in str(row))
    assert "smart-compact reminder" in str(plugin.log.rows[:start])
    assert "smart-compact reminder" not in str(plugin.log.rows[start:])


def test_a_spliced_window_comes_with_every_answer_and_can_be_undone(server):
    plugin = Plugin(server, budget=BUDGET, splices=True)
    plugin.work("Read.", 3000, 3000)
    window = plugin.compact("manual", mark="row7")["window"]
    assert (plugin.call("step")["window"], window["mark"]) == (window, "row7")
    assert plugin.listed()["usedTokens"] < 5000
    answer = plugin.types("/turnleaf undo")
    assert (answer["ok"], answer["window"]) == (True, None)


def test_an_agent_that_summarises_by_itself_gets_the_anchor_beside_that(server):
    plugin = Plugin(server, owns=["tools", "reminders"])
    plugin.work("Read the ledger.", 3000, 3000)
    assert "/compact" in plugin.types("/smart-compact")["receipt"]
    plugin.log.row("compaction", summary="Some reading was done.", firstKeptEntryId="none")
    answer = plugin.call("compact", trigger="summarised", tail="none")
    assert f"{ANCHOR_HEADER}2 opened" in answer["window"]["text"]
    assert "Read the ledger." in answer["window"]["text"]
    plugin.log.row("custom_message", content=answer["window"]["text"])
    assert plugin.call("sync")["windowNo"] == 2


def test_a_new_session_goes_on_from_another(server):
    folder = f"/srv/{server.token}/continued"
    earlier = Plugin(server, folder=folder)
    earlier.work("Tune the flux capacitor.", 100)
    steps = Plugin(server, folder=folder, continues=earlier.session).work("Carry on.", 10)
    assert sum("flux capacitor" in text for text in reminders_in(steps)) == 1


def test_with_rollover_off_the_agent_summarises(start_server):
    plugin = Plugin(start_server("[rollover]\nenabled = false\n"))
    plugin.work("Read.", 3000, 3000)
    assert plugin.compact("auto")["action"] == "own"


def test_every_tool_and_command_answers_before_the_log_has_a_row(start_server):
    plugin = Plugin(server := start_server())
    uses = [(tool["name"], {}) for tool in plugin.post("hello")["tools"] if not tool["inputSchema"].get("required")]
    uses += [(name, {"op": op, "query": "x"}) for name in ("ctx_history", "ctx_notes") for op in ("list", "search")]
    assert all(plugin.uses(name, **arguments)["text"] for name, arguments in uses)
    commands = ["/turnleaf", "/turnleaf undo", "/turnleaf budget 20k", "/rescue", "/rescue status", "/smart-compact"]
    assert all(plugin.types(text)["receipt"] for text in commands)
    assert plugin.compact("auto")["action"] == "own"
    assert not server.faults()
