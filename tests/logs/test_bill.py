"""Each logged call is on one bill, once, at its own price."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from engine.archive.models import Session, UsageRecord
from engine.context.options import Price
from engine.operations import billing
from engine.operations.overview import meter_line
from tests.logs.looking import texts
from tests.logs.writers import MODEL, Claude, Codex, Dsh, Pi

HAIKU, OPUS = "claude-haiku-4-5", "claude-opus-4-5"  # $1 and $5 for a million tokens of input


@pytest.fixture
def priced(settings):
    """A thousand tokens of the logs' model cost a dollar, and twice that if they are written to the cache."""
    prices = {MODEL: Price(input=1000, output=0, cache_write=2000)}
    settings.OPTIONS = settings.OPTIONS.model_copy(update={"prices": prices})


def turns(log, *sizes):
    for log.usage in sizes:
        log.ask(f"Question {len(log.rows)}.").reply(f"Answer {len(log.rows)}.")
    return log


def switching():
    log = turns(Claude(), 20_000, 180_000, 100_000)
    for row, model in zip((r for r in log.rows if r["type"] == "assistant"), (HAIKU, OPUS, HAIKU), strict=True):
        row["message"]["model"] = model
    return log


def as_an_earlier_release_stored_it():
    for record, model in zip(UsageRecord.calls.order_by("id"), (HAIKU, HAIKU, OPUS), strict=True):
        cost = record.input * {HAIKU: 1, OPUS: 5}[model] / 1e6
        UsageRecord.calls.filter(pk=record.pk).update(model=model, cost_usd=cost, whole_cost_usd=cost, log_key=None)
    Session.objects.update(cost_usd=0.7, whole_cost_usd=0.7)


def test_a_growing_log_is_billed_once(bring, priced, log):
    bring(turns(log, 1000, 1000))
    bring(turns(log, 3000))
    assert bring(log).session.cost_usd == pytest.approx(5)


def test_each_reply_has_its_own_models_price(bring):
    assert bring(switching()).session.cost_usd == pytest.approx(1.02)


def test_the_upgrade_corrects_the_calls_after_a_switch(bring):
    bring(switching())
    as_an_earlier_release_stored_it()
    import_module("engine.migrations.0011_correct_imported_costs").correct(apps, None)
    assert Session.objects.get().cost_usd == pytest.approx(1.02)


def test_the_next_import_corrects_what_an_earlier_release_stored(bring):
    bring(log := switching())
    as_an_earlier_release_stored_it()
    session = bring(log).session
    assert (session.cost_usd, session.calls, UsageRecord.calls.count()) == (pytest.approx(1.02), 3, 3)


def fork_of_claude(parent):
    fork = Claude()
    fork.rows, fork.last = [row | {"sessionId": fork.session} for row in parent.rows], parent.last
    return fork


def fork_of_pi(parent):
    fork = Pi(parentSession=f"/logs/1_{parent.session}.jsonl", timestamp=parent.stamp)
    fork.rows, fork.last = fork.rows + parent.rows[1:], parent.last
    return fork


def fork_of_dsh(parent):
    fork = Dsh(parentSession=parent.session, isSeeded=True)
    fork.rows[1:] = parent.rows[1:]
    fork.row("session/end-seed", {"inherited": True})
    return fork


def fork_of_codex(parent):
    total = 0
    for info in (row["payload"]["info"] for row in parent.rows if "info" in row["payload"]):
        info["total_token_usage"] = {"total_tokens": (total := total + info["last_token_usage"]["input_tokens"])}
    fork = Codex(forked_from_id=parent.session)
    fork.rows[1:] = parent.rows
    return fork


@pytest.mark.parametrize("order", [1, -1], ids=["parent first", "fork first"])
@pytest.mark.parametrize(
    ("writer", "forked"), [(Claude, fork_of_claude), (Pi, fork_of_pi), (Dsh, fork_of_dsh), (Codex, fork_of_codex)]
)
def test_a_forks_copies_are_not_billed_again(bring, priced, writer, forked, order):
    parent = turns(writer(), 1000, 2000)
    for log in [parent, turns(forked(parent), 4000)][::order]:
        bring(log)
    assert sum(session.cost_usd or 0 for session in Session.objects.all()) == pytest.approx(7)


def test_a_fork_whose_parent_is_gone_has_the_whole_bill(bring, priced):
    assert bring(turns(fork_of_pi(turns(Pi(), 1000, 2000)), 4000)).session.cost_usd == pytest.approx(7)


def test_pis_own_figure_holds_also_for_a_reply_that_broke_off(bring):
    log = Pi().ask("Go.")
    log.usage = 1000
    for ending in ("aborted", "stop"):
        log.write_reply(f"Until {ending}.", "", [], ending)
        log.rows[-1]["message"]["usage"]["cost"] = {"total": 0.25}
    bring(log)
    (said,) = billing.cost_lines(bring(log).session)
    assert "$0.50 as the agent's log states. On a subscription" in said


def test_codexs_writes_count_and_its_repeated_rows_do_not(bring, priced):
    log = turns(Codex(), 1000)
    event = log.rows[-1]["payload"]
    event["info"]["last_token_usage"]["cache_write_input_tokens"] = 1000
    event["info"]["total_token_usage"], event["rate_limits"] = {"total_tokens": 1000}, {"plan_type": "plus"}
    turns(log, 3000).rows.insert(-1, json.loads(json.dumps({"type": "event_msg", "payload": event})))
    session = bring(log).session
    assert session.cost_usd == pytest.approx(5) and "Your subscription pays" in billing.cost_lines(session)[0]


def test_dshs_summary_is_a_call(bring, priced):
    log = turns(Dsh(), 1000)
    log.row("compaction/summary", {"model": MODEL, "usage": {"inputTokens": 2000}})
    assert bring(log).session.cost_usd == pytest.approx(3)


def test_the_meter_has_the_sub_agents_cost(bring, priced):
    parent = turns(Codex(), 1000)
    child = turns(Codex(parent_thread_id=parent.session), 2000)
    for log in (child, turns(Codex(parent_thread_id=child.session), 4000)):
        bring(log)
    session = bring(parent).session
    assert "$7.00" in meter_line(session) and "sub-agents account for $6.00" in billing.cost_lines(session)[0]


def test_a_summary_without_a_boundary_opens_a_window(bring):
    log = Claude().work("one").compact("Summary.")
    del log.rows[-2]
    log.rows[-1]["parentUuid"] = None
    assert bring(log.work("two")).session.window_no == 2


def test_a_reply_straight_after_a_compaction_is_in_the_new_window(bring):
    log = Pi().work("one").work("two").compact("Summary.").reply("Going on.").work("three")
    session = bring(log).session
    assert session.window_no == 2 and texts(session).count("Finished two.") == 1
    assert bring(log).events == 0
