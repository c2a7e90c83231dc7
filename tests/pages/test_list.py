import html
import re
from datetime import UTC, datetime

import pytest

from engine.archive.models import Event, Session
from engine.archive.sessions import owner, title_from
from tests.logs.writers import Claude


def listed(client, **query):
    return [html.unescape(name) for name in re.findall(r'data-session="([^"]*)"', client.get("/", query).text)]


def test_empty_list_says_how_to_connect_each_agent(client):
    page = client.get("/", headers={"host": "localhost:8642"}).text
    assert all(f"turnleaf setup {agent}" in page for agent in ("dsh", "claude", "codex", "opencode", "pi"))
    assert "http://localhost:8642/to/deepseek" in page


def test_sub_agents_follow_their_parent_however_new_they_are(client, archive):
    for name, parent in [("root", ""), ("other", ""), ("child", "root"), ("grandchild", "child")]:
        archive(name=name, parent_name=parent)
    assert listed(client) == ["root", "child", "grandchild", "other"]


def test_missing_or_circular_parents_hide_no_session(client, archive):
    parents = {"orphan": "forgotten", "own": "own", "hen": "egg", "egg": "hen"}
    for name, parent in parents.items():
        archive(name=name, parent_name=parent)
    assert sorted(listed(client)) == sorted(parents)


def test_filter_and_pressure_order(client, archive):
    archive(name="full", title="Port the 100% parser", used_tokens=60_000, band="forced")
    archive(name="roomy", model="qwen3", used_tokens=1000)
    assert listed(client) == ["roomy", "full"]
    assert listed(client, sort="pressure") == ["full", "roomy"]
    assert listed(client, q="QWEN") == ["roomy"]
    assert listed(client, q="%") == listed(client, band="forced") == ["full"]


def test_long_list_is_paged_in_a_fixed_number_of_queries(client, django_assert_max_num_queries):
    user = owner()
    Session.objects.bulk_create(
        Session(user=user, name=f"s{n}", parent_name="s0" if n % 2 else "") for n in range(5000)
    )
    with django_assert_max_num_queries(6):
        first = listed(client)
    assert len(first) == len(listed(client, page=200)) == 25
    assert not set(first) & set(listed(client, page=2))


@pytest.mark.parametrize("value", ["", "x", "-1", "9" * 5000, "\0", "²", "1e9", '"><script>alert(1)</script>'])
def test_no_query_parameter_breaks_a_page(client, archive, value):
    session = archive("Hello.", "Hi.")
    keys = ["q", "band", "day", "project", "sort", "page", "window", "windows", "rescues"]
    keys += ["seq", "from", "offset", "branch", "mark", "view"]
    for path in ("/", "/search/", f"/sessions/{session.name}/"):
        for query in (dict.fromkeys(keys, value), dict.fromkeys(keys[1:], value)):
            response = client.get(path, query)
            assert response.status_code == 200
            assert "<script>alert" not in response.text


def test_hit_deep_in_a_long_text_leads_to_its_passage(client, archive):
    archive("Begin.", "filler words here. " * 3000 + "The <b>zeppelin</b> has landed.", *["More."] * 100)
    found = client.get("/search/", {"q": "zeppelin"}).text
    assert "&lt;b&gt;<mark>zeppelin</mark>" in found
    link = html.unescape(re.search(r'href="(/sessions/[^"]*)#e2"', found)[1])
    assert "&lt;b&gt;<mark>zeppelin</mark>&lt;/b&gt; has landed" in client.get(link).text


def test_fullest_first_puts_a_full_session_above_anothers_sub_agents(client, archive):
    for name, parent, used in [("fullest", "", 62_000), ("child", "fullest", 3000), ("full", "", 59_000)]:
        archive(name=name, parent_name=parent, used_tokens=used)
    assert listed(client, sort="pressure") == ["fullest", "full", "child"]


def test_a_day_is_the_readers_own_and_lists_only_who_was_active(client, archive):
    for name, days in {"late": [(3, 1)], "idle": [(2, 27), (3, 4)]}.items():
        session = archive(*["Hello."] * len(days), name=name)
        for seq, day in enumerate(days, 1):
            moment = datetime(2025, *day, 23, 30, tzinfo=UTC)
            Event.objects.filter(session=session, seq=seq).update(time=moment.timestamp())
        Session.objects.filter(pk=session.pk).update(updated=moment)
    assert listed(client, day="2025-02-27") == ["idle"]  # before its row was made, as in an imported log
    assert (listed(client, day="2025-03-01"), listed(client, day="2025-03-02")) == (["late"], [])
    client.cookies["turnleaf_zone"] = "Asia/Shanghai"
    assert (listed(client, day="2025-03-01"), listed(client, day="2025-03-02")) == ([], ["late"])
    assert "March 2, 2025" in client.get("/").text


def test_only_the_owner_imports_from_this_machine_and_only_its_logs(client, stranger, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    inside, outside = (Claude().work("one").save(tmp_path / folder) for folder in ("projects", "elsewhere"))
    client.post("/pages/import/", {"logs": [outside, tmp_path / "projects/../elsewhere" / outside.name]})
    client.force_login(stranger)
    assert client.post("/pages/import/", {"logs": inside}).status_code == 403
    assert "from this machine" not in client.get("/").text
    assert not Session.objects.exists()


def test_long_title_ends_in_an_ellipsis_after_a_whole_word():
    assert title_from("refactor " * 30) == "refactor " * 12 + "refactor…"
    assert title_from("字" * 200) == "字" * 119 + "…"
