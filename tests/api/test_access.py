"""Who gets in, and how far."""

from urllib.parse import quote, urlencode

import pytest

from tests.api.conftest import bearer, sign_in


def routes(server, session):
    """Every route of the API's own schema, so that a new one cannot be forgotten here."""
    for path, methods in server.api("GET", "/openapi.json")["paths"].items():
        filled = path.format(id=session if "/sessions/" in path else 1, number=1)
        yield from ((method.upper(), f"{filled}?sessionId={session}&q=x") for method in methods)


def opened(server, session, headers):
    statuses = {route: server.fetch(*route, {"text": "x"}, headers).status for route in routes(server, session)}
    return {path.partition("?")[0].rpartition("/")[2] for (_, path), status in statuses.items() if status != 401}


def test_the_link_signs_in_to_pages_admin_and_api(server):
    headers = sign_in(server)
    for path in ("/", "/embed/", "/admin/", "/api/sessions", "/api/docs"):
        assert server.fetch("GET", path, headers=headers).status == 200, path


@pytest.mark.parametrize("path", ["/embed/", "/api/docs", "/api/openapi.json", "/admin/login/"])
def test_a_stranger_is_sent_to_sign_in(server, path):
    assert server.fetch("GET", path).headers["location"].startswith("/login?next=")


@pytest.mark.parametrize("token", ["wrong", "密码", "\0", "1." + "x" * 43, "9" * 5000 + ".x", "²."])
def test_a_wrong_token_is_refused_at_every_door(server, token):
    response = server.fetch("GET", f"/login?token={quote(token)}")
    assert (response.status, "not valid" in response.text) == (403, True)
    header = bearer(token.replace("\0", "0").encode().decode("latin-1"))
    assert server.fetch("GET", "/api/state?sessionId=x", headers=header).status == 401


@pytest.mark.parametrize(
    ("asked", "given"),
    [("/engine/?a=1", "/engine/?a=1"), *[(away, "/") for away in ("//example.com", "/\\example.com", "javascript:x")]],
)
def test_next_never_leaves_the_server(server, asked, given):
    assert (
        server.fetch("GET", f"/login?{urlencode({'token': server.token, 'next': asked})}").headers["location"] == given
    )


def test_without_a_credential_only_state_is_open(server, busy):
    assert opened(server, busy.session, {}) == {"state"}
    assert "PRIVATE" not in server.fetch("GET", f"/api/state?sessionId={busy.session}").text


def test_state_is_closed_to_a_peer_behind_a_proxy(server, widget_token):
    proxied = {"x-forwarded-for": "203.0.113.7"}
    assert server.fetch("GET", "/api/state?sessionId=x", headers=proxied).status == 401
    assert server.fetch("GET", "/api/state?sessionId=x", headers=proxied | bearer(widget_token)).status == 200


def test_a_widget_token_is_refused_everything_else(server, busy, widget_token):
    assert opened(server, busy.session, bearer(widget_token)) == {"state", "rollover"}
    assert opened(server, busy.session, bearer(widget_token) | sign_in(server)) == {"state", "rollover"}
    assert server.fetch("GET", f"/login?token={widget_token}").status == 403
    assert server.fetch("GET", "/api/openapi.json", headers=bearer(widget_token)).status == 302


def test_a_widget_token_reads_no_content_through_a_preview(server, busy, widget_token):
    preview = server.fetch("POST", f"/api/sessions/{busy.session}/rollover?preview=true", None, bearer(widget_token))
    assert preview.json["ok"]
    assert "PRIVATE" not in preview.text


def test_a_cookie_alone_cannot_write(server, busy):
    path, headers = f"/api/sessions/{busy.session}/rollover", sign_in(server)
    assert server.fetch("POST", path, headers={"cookie": headers["cookie"]}).status == 403
    assert server.fetch("POST", path, headers=headers | {"origin": "http://127.0.0.1:3080"}).status == 403
    assert busy.state()["windowNo"] == 1
    assert server.fetch("POST", path, headers=headers).json["windowNo"] == 2


def test_only_the_buttons_routes_answer_another_origin(server):
    asking = {"origin": "https://host.example", "access-control-request-method": "POST"}
    answers = {path: server.fetch("OPTIONS", path, headers=asking).headers for _, path in routes(server, "x")}
    shared = {path.partition("?")[0] for path, headers in answers.items() if headers["access-control-allow-origin"]}
    assert shared == {"/api/state", "/api/sessions/x/rollover"}
    assert not any(headers["access-control-allow-credentials"] for headers in answers.values())


def test_no_route_reaches_another_users_session(server, busy, colleague):
    csrf = "c" * 32
    theirs = {"cookie": f"{colleague.cookie}; turnleaf_csrf={csrf}", "x-csrftoken": csrf}
    for session, headers in ((busy.session, theirs), (colleague.session, bearer(server.token))):
        for method, path in routes(server, session):
            response = server.fetch(method, path, {"text": "x", "size": "64k"}, headers)
            assert session not in response.text, path
            assert response.status == 404 or "/sessions/" not in path, path
    assert [row["id"] for row in server.fetch("GET", "/api/sessions", None, theirs).json["items"]] == [
        colleague.session
    ]
    assert server.fetch("GET", "/api/limits", None, theirs).status == 403


def test_a_widget_token_is_its_users_alone(server, busy, colleague, widget_token):
    def state(session, token):
        return server.fetch("GET", f"/api/state?sessionId={session}", headers=bearer(token) if token else {})

    assert state(colleague.session, colleague.widget_token).json["ok"]
    assert not state(busy.session, colleague.widget_token).json["ok"]
    assert not state(colleague.session, None).json["ok"]
    owners_number, their_signature = widget_token.split(".")[0], colleague.widget_token.split(".")[1]
    assert state(busy.session, f"{owners_number}.{their_signature}").status == 401
