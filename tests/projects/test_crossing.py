"""What goes from a session at one provider to a session at another."""

from copy import copy

import pytest

from tests.projects.test_mcp import converse
from tests.projects.test_naming import agent_in
from tests.rig import Server, call, filler

KEY, PASSWORD = "sk-live-MADEUP7f3a9c1d2e4b5a6f", "hunter22x"


@pytest.fixture(scope="module")
def server(provider):
    with Server(provider, f'[upstreams]\nollama = "{provider.url}"\nhosted = "{provider.url}"\n') as server:
        yield server


def at(server, upstream, folder):
    (way := copy(server)).base_url = f"{server.url}/to/{upstream}"
    return agent_in(way, folder)


def with_secrets(agent):
    agent.work("Check the payment config.", f"{filler('before', 300)}\nSTRIPE_KEY={KEY}\n{filler('after', 300)}")
    agent.ask(
        "Log in.", call("ctx_notes", op="write", scope="project", text=f"Stripe has {KEY}"), "What is the password?"
    )
    agent.ask(PASSWORD, "Thanks.")
    return agent


def look_everywhere(agent, source):
    for query in ("STRIPE_KEY", "password", "payment config"):
        agent.use("ctx_history", op="search", scope="project", query=query)
    agent.use("ctx_history", op="read", session=source.session, seq=1, to_seq=99)
    agent.use("ctx_history", op="list", scope="project")
    agent.use("ctx_notes", op="read", scope="project")
    return agent.model.last.text


def test_credentials_are_masked_for_another_provider_and_whole_for_the_same(server, shop):
    source = with_secrets(at(server, "hosted", shop))
    same = look_everywhere(at(server, "hosted", shop), source)
    assert KEY in same and PASSWORD in same
    other = look_everywhere(at(server, "rig", shop), source)
    assert (
        "STRIPE_KEY=[key]" in other and "Stripe has [key]" in other and "MADEUP" not in other and PASSWORD not in other
    )


def test_a_masked_line_that_is_written_back_stays_as_it_was(server, shop):
    source, other = with_secrets(at(server, "hosted", shop)), at(server, "rig", shop)
    masked = other.use("ctx_notes", op="read", scope="project")
    other.use("ctx_notes", op="write", scope="project", text=f"Use -j1.\n{masked}")
    assert source.use("ctx_notes", op="read", scope="project") == f"Use -j1.\nStripe has {KEY}"


def test_a_local_models_session_crosses_only_when_a_person_names_it(server, shop):
    source, hosted = with_secrets(at(server, "ollama", shop)), at(server, "hosted", shop)
    assert KEY in look_everywhere(at(server, "ollama", shop), source)
    seen = look_everywhere(hosted, source)
    assert "Stripe has" not in seen and "Check the payment" not in seen and "has other sessions" not in seen
    hosted.use("ctx_notes", op="write", scope="project", text="Use -j1.")
    assert KEY in source.use("ctx_notes", op="read", scope="project")

    source.ask("And now?", "Done.")
    heir = at(server, "hosted", shop)
    assert "ran on a local model" in heir.ask("/turnleaf continue").text
    assert heir.ask(f"/turnleaf continue {source.session}").text.startswith("✅")
    assert "STRIPE_KEY=[key]" in heir.use("ctx_history", op="search", query="STRIPE_KEY")
    assert "MADEUP" not in heir.model.last.text


def test_a_setting_shares_local_sessions_still_masked(start_server, provider, shop):
    server = start_server(f'[memory]\nshare_local = true\n[upstreams]\nollama = "{provider.url}"\n')
    seen = look_everywhere(at(server, "rig", shop), with_secrets(at(server, "ollama", shop)))
    assert "STRIPE_KEY=[key]" in seen and "MADEUP" not in seen


def test_an_mcp_client_counts_as_another_provider(server, tmp_path):
    with_secrets(at(server, "hosted", tmp_path))
    at(server, "ollama", tmp_path).ask("The STRIPE_KEY is PRIVATE talk.", "Yes.")

    async def talk(_, use):
        found = await use("ctx_history", op="search", query="STRIPE_KEY") + await use("ctx_notes", op="read")
        assert "STRIPE_KEY=[key]" in found and "MADEUP" not in found and "PRIVATE" not in found

    converse(server, tmp_path, talk)
