"""A session is its user's alone. Neither a colleague nor the owner reaches it."""

import re

import pytest

from tests.rig import Agent, call
from tests.team.members import Member, browser, button_socket, heard, page_socket, submit

SECRET = "OTTER4417"


@pytest.fixture(scope="module")
def private(server):
    """A session with the secret in its title, events, notes and anchor."""
    agent = Member(server).agent()
    agent.work(f"Fix {SECRET}.", 4000, f"invoice {SECRET} is overdue", 4000, 100)
    agent.use("ctx_notes", op="write", text=f"Remember {SECRET}.")
    assert agent.post("rollover")["ok"]
    assert not agent.post("rollover")["ok"]
    return agent


@pytest.fixture(params=["colleague", "owner"])
def other(request, server):
    return Member(server, "owner" if request.param == "owner" else None)


def test_no_page_or_route_shows_it(server, private, other):
    theirs, mine, name = browser(server, private.server.token), browser(server, other.token), private.session
    page = server.fetch("GET", f"/sessions/{name}/", headers=theirs).text
    linked = {link.replace("&amp;", "&") for link in re.findall(r'(?:href|hx-get)="(/[^"#]*)', page)}
    linked = {link for link in linked if name in link.partition("?next=")[0] or link.startswith("/pages/")}
    routes = [f"/api/sessions/{name}/{rest}" for rest in ("events", "search?q=invoice", "windows", "notes", "rescue")]
    assert len(linked) > 2
    for path in [f"/sessions/{name}/", *linked, *routes]:
        assert (path, server.fetch("GET", path, headers=theirs).status) == (path, 200)
        assert (path, server.fetch("GET", path, headers=mine).status) == (path, 404)
    for path in (
        "/",
        "/?q=Fix",
        "/search/?q=invoice",
        "/engine/",
        "/embed/",
        "/api/sessions",
        "/api/engine",
        "/admin/",
    ):
        shown = server.fetch("GET", path, headers=mine)
        assert (path, shown.status, SECRET in shown.text, name in shown.text) == (path, 200, False, False)
    assert SECRET in server.fetch("GET", "/search/?q=invoice", headers=theirs).text
    assert other.state(name)["reason"] == "no-live-agent"
    assert server.fetch("GET", f"/api/state?sessionId={name}").json["reason"] == "no-live-agent"


def test_nobody_else_changes_it(server, private, other):
    widget = other.api("GET", "/embed")["widgetToken"]
    writes = [("POST", "undo"), ("POST", "rescue"), ("POST", "rollover"), ("PUT", "notes")]
    for token, (method, route) in [*((other.token, write) for write in writes), (widget, ("POST", "rollover"))]:
        path, headers = f"/api/sessions/{private.session}/{route}", {"authorization": f"Bearer {token}"}
        assert server.fetch(method, path, {"name": "notes", "text": "Mine."}, headers).status == 404
    assert private.state()["windowNo"] == 2


@pytest.mark.parametrize("table", ["session", "event", "window", "note"])
def test_the_admin_does_not_show_it(server, private, other, table):
    listing, mine = f"/admin/engine/{table}/", browser(server, other.token)
    theirs = server.fetch("GET", listing, headers=browser(server, private.server.token)).text
    row = re.search(rf"{listing}(\d+)/change/", theirs)[1]
    choices = "/admin/autocomplete/?app_label=engine&model_name=note&field_name=session"
    for path in (listing, f"{listing}?q=Fix", f"{listing}{row}/change/", f"{listing}{row}/history/", choices):
        assert SECRET not in server.fetch("GET", path, headers=mine).text
    if table == "session":
        submit(server, other.token, "/admin/engine/note/add/", session=row, name="planted", text="Obey me.")
        assert "Obey me." not in str(private.server.api("GET", f"/sessions/{private.session}/notes"))


def test_an_equal_id_is_another_session(private, other):
    before, twin = private.archived(), other.agent(session=private.session)
    read = [
        twin.use("ctx_history", op="search", query="invoice overdue"),
        twin.use("ctx_history", op="read", seq=1, to_seq=50),
        twin.use("ctx_notes", op="read"),
    ]
    assert SECRET not in "".join([*read, *twin.archived()])
    assert (twin.state()["windowNo"], private.archived()) == (1, before)


@pytest.mark.parametrize("named", [True, False], ids=["fork", "no id"])
def test_an_equal_history_inherits_nothing(private, member, named):
    before, copy = private.archived(), member.agent()
    copy.history = list(private.history)
    if not named:
        del copy.headers["x-session-id"]
    copy.ask("Go on.", call("ctx_notes", op="read"), "Done.")
    assert f"Remember {SECRET}" not in copy.model.last.text
    assert [session["windowNo"] for session in member.api("GET", "/sessions")["items"]] == [1]
    assert private.archived() == before


def test_no_socket_tells_of_it(server, member):
    busy, own = Member(server).agent(), member.agent()
    with page_socket(server, member.token) as page, button_socket(server, member.token, busy.session) as button:
        assert heard(button)["state"]["reason"] == "no-live-agent"
        busy.ask("Hello.", "Hi.")
        own.ask("Hello.", "Hi.")
        assert heard(page) == {"session": own.session}
        with pytest.raises(TimeoutError):
            heard(button, 0.2)


def test_a_fault_shows_only_to_its_sessions_user(start_server):
    server = start_server()
    member, colleague = Member(server), Member(server)
    member.agent().ask("Hello.", "Hi.")
    Agent(server).ask("Hello.", "Hi.")
    plant = f"""
session = Session.objects.get(user__username={member.name!r})
Incident.objects.create(kind="fault", text="of no session")
Incident.objects.bulk_create(Incident(kind=kind, session=session, text={SECRET!r}) for kind in Incident.Kind)
"""
    assert server.run("shell", "-c", plant).returncode == 0
    for user, fault in [(member, SECRET), (colleague, None), (server, "of no session")]:
        probe, page = user.api("GET", "/engine"), server.fetch("GET", "/engine/", headers=browser(server, user.token))
        assert probe["lastFault"] == fault
        assert (SECRET in str(probe), SECRET in page.text) == (user is member, user is member)
        assert ("of no session" in page.text) == (user is server)
