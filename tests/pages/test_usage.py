"""The Usage page, and the bill that it is drawn from."""

import time

import pytest
from django.conf import settings

from engine.archive import trees
from engine.archive.models import UsageRecord
from engine.context.budget import Usage
from engine.operations import billing


def charge(session, usage, model="claude-haiku-4-5", ago=0, window=1):
    def work(tree):
        record = UsageRecord(session=session, seq=1, window=window, estimated=0, time=time.time() - ago, model=model)
        billing.charge(tree, record, usage, "anthropic", settings.OPTIONS)
        tree.save()

    trees.transact(session, work)


def test_spend_is_added_up_by_day_project_and_model_for_ones_own_sessions(client, archive, stranger):
    shop, blog = archive("Hi.", project="/work/shop"), archive("Hi.", project="/work/blog")
    charge(shop, Usage(100_000), ago=86_400 * 2)
    charge(shop, Usage(50_000))
    charge(blog, Usage(50_000), model="<b>mine</b>")
    charge(blog, Usage(50_000), ago=86_400 * 40)
    charge(archive("Hi.", user=stranger), Usage(190_000))
    response = client.get("/usage/")
    page = response.context
    assert [row.cost for row in page["by_day"]] == pytest.approx([0.05, 0.1])
    assert [(row.key, row.is_priced) for row in page["by_project"]] == [("/work/shop", True), ("/work/blog", False)]
    assert [(row.key, row.count) for row in page["by_model"]] == [("claude-haiku-4-5", 2), ("<b>mine</b>", 1)]
    assert "$0.15" in response.text and "1 call has no known cost" in response.text and "<b>mine" not in response.text
    assert client.get("/usage/?days=90").context["total"].cost == pytest.approx(0.2)


def test_each_cache_break_is_listed_with_its_cause(client, archive):
    session = archive("Hi.")
    charge(session, Usage(50_000, written=50_000), ago=1_000)
    charge(session, Usage(51_000, cached=50_000, written=1_000), ago=990)
    charge(session, Usage(52_000, written=52_000), ago=20)
    charge(session, Usage(12_000, cached=4_000, written=8_000), window=2)
    response = client.get("/usage/")
    breaks = [(call.cache_break, call.missed) for call in response.context["breaks"]]
    assert breaks == [("window", 8_000), ("idle", 51_000)] and "The cache expired in a pause" in response.text


def test_an_empty_period_says_what_to_do(client):
    assert "import its logs" in client.get("/usage/?days=nine&page=-1").text
