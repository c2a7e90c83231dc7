"""The log that a plugin sends is archived once, however it is sliced, and whatever happens to the server."""

import pytest

from tests.logs.writers import WRITERS, Claude, Pi
from tests.plugins.plugin import Plugin


def calls_of(plugin):
    return plugin.listed()["unpricedCalls"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_log_sent_row_by_row_is_archived_and_billed_once(server, writer):
    plugin = Plugin(server, writer())
    log = plugin.log.work("one").work("two").compact("Two things were done.").work("three")
    for at, line in enumerate(log.lines):
        plugin.post("sync", whole=False, log={"from": at, "to": at + 1, "text": line.decode()})
    plugin.cursor = len(log.lines)
    plugin.call("sync")
    archived = plugin.archived()
    assert [archived.count(text) for text in log.texts] == [1] * len(log.texts)
    assert (calls_of(plugin), plugin.listed()["windowNo"], plugin.listed()["door"]) == (6, 2, "plugin")


def test_a_reply_waits_until_it_is_whole(server):
    plugin = Plugin(server, Claude())
    plugin.log.ask("Build it.").reply("Building.", "built")
    plugin.call("sync", whole=False)
    assert plugin.archived() == ["Build it."]
    plugin.call("sync")
    assert plugin.archived()[-1] == "built"


def test_slices_may_end_anywhere_overlap_and_come_twice(server):
    plugin = Plugin(server)
    text = plugin.log.work("one").work("two").data.decode()
    for start, end in [(0, 70), (70, 333), (70, 333), (0, 900), (900, len(text))]:
        answer = plugin.post("sync", more=True, log={"from": start, "to": end, "text": text[start:end]})
        assert (answer["cursor"], answer["behind"]) == (end, False)
    assert [plugin.archived().count(text) for text in plugin.log.texts] == [1] * len(plugin.log.texts)


def test_a_call_after_a_gap_does_nothing(server):
    plugin = Plugin(server)
    answer = plugin.post("command", text="/turnleaf pin Use tabs.", log={"from": 5, "to": 5, "text": ""})
    assert (answer["behind"], answer["cursor"], answer["ok"]) == (True, 0, None)
    assert not server.state(plugin.session)["ok"]


def test_the_archive_catches_up_after_a_restart(start_server):
    plugin = Plugin(server := start_server(), budget=16_000)
    plugin.work("Read it all.", *[2000] * 8)
    before = plugin.listed()
    server.kill()
    plugin.log.work("more")
    server.start()
    plugin.call("sync")
    archived = plugin.archived()
    assert [archived.count(text) for text in plugin.log.texts] == [1] * len(plugin.log.texts)
    assert (calls_of(plugin), plugin.listed()["windowNo"]) == (before["unpricedCalls"] + 2, before["windowNo"])
    assert before["windowNo"] > 1
    assert not server.faults()
    assert server.run("verify").returncode == 0


def test_a_rewritten_log_starts_again(server):
    plugin = Plugin(server)
    plugin.log.work("one").work("two")
    plugin.call("sync")
    del plugin.log.rows[plugin.log.turns[-1] :]
    plugin.log.last = plugin.log.rows[-1]["id"]
    text = plugin.log.work("three").data.decode()
    plugin.post("sync", log={"from": 0, "to": 3, "text": text, "id": "second"})
    assert [plugin.archived().count(text) for text in plugin.log.texts] == [1] * len(plugin.log.texts)


def test_an_idle_agent_starts_no_session_nor_brings_back_a_forgotten_one(server):
    plugin = Plugin(server)
    assert plugin.call("sync", button=True)["button"]["enabled"] is False
    assert not server.state(plugin.session)["ok"]
    plugin.work("Do it.", 10)
    assert server.fetch("DELETE", f"/api/sessions/{plugin.session}", None, {"authorization": f"Bearer {server.token}"})
    plugin.call("sync")
    assert not server.state(plugin.session)["ok"]


def test_a_fork_has_the_notes_and_not_the_bill(server):
    plugin = Plugin(server)
    plugin.work("Do it.", 10, 10)
    plugin.uses("ctx_notes", op="write", text="The key is blue.")
    fork = Plugin(server, Pi(parentSession=f"/logs/1_{plugin.session}.jsonl", timestamp=plugin.log.stamp))
    fork.log.rows += plugin.log.rows[1:]
    assert "blue" in fork.uses("ctx_notes", op="read")["text"]
    assert calls_of(fork) == 0


def test_a_sub_agent_is_a_session_under_its_parent(server):
    parent = Plugin(server, folder="/srv/shop")
    parent.work("Delegate.", 10)
    child = Plugin(server, parent=parent.session)
    child.work("Look around.", 10)
    assert (child.listed()["parentId"], child.listed()["project"]) == (parent.session, "/srv/shop")


def test_half_a_character_is_kept(server):
    plugin = Plugin(server)
    plugin.work("Odd \ud83d text.", 10)
    assert plugin.uses("ctx_notes", op="write", text="\ud83d")["text"].startswith("Saved")
    assert plugin.types("/turnleaf pin \ud83d")["ok"]
    assert plugin.archived()[0] == "Odd \ud83d text."
