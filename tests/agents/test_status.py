"""What the meter's line, its notices and `turnleaf status` say."""

from tests.gateway.strict import enforce, images_in, photo
from tests.rig import Agent


def said(agent):
    return agent.server.api("GET", "/status-line", sessionId=agent.session)


def test_the_line_and_the_command_give_the_fill_the_window_and_the_cost(start_server):
    server = start_server('[prices]\n"*" = { input = 100, output = 100 }')
    agent = Agent(server, "messages")
    agent.headers["x-turnleaf-budget"] = "40k"
    assert said(agent)["line"] == "Turnleaf · ready"
    agent.work("PRIVATE \x1b[2J plans", 8000)
    cost, used = server.api("GET", f"/sessions/{agent.session}")["costUsd"], agent.state()["usedTokens"]
    meter = f"{used / 40_000:.0%} of 40k · window #1 · ${cost:.2f}"
    assert cost > 0.5 and said(agent)["line"] == f"Turnleaf · {meter}"

    status = server.run("status").stdout
    assert f"running at {server.url}" in status and meter in status and "PRIVATE" in status and "\x1b" not in status
    server.stop()
    assert "not running" in server.run("status").stdout


def test_a_rescue_and_a_mend_are_each_told_without_content(server):
    agent = Agent(server, window=16_000, told=False)
    agent.work("PRIVATE plans", "PRIVATE output", 6000, 6000, 6000)
    assert any(notice["text"].startswith("✅ Rescued") for notice in said(agent)["notices"])

    enforce(agent, images_in, "This model does not support image input.")
    agent.hear("PRIVATE look", photo()).step()
    assert any(notice["text"].startswith("✅ Mended · ") for notice in said(agent)["notices"])
    assert "PRIVATE" not in str(said(agent))
