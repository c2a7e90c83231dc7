"""config.toml is edited while the server runs."""

from tests.rig import Agent


def test_an_edit_holds_from_the_next_request_and_a_bad_one_changes_nothing(start_server, provider):
    server = start_server()
    agent = Agent(server, told=False)
    agent.ask("Hello.")

    server.configure(f'[upstreams]\nadded = "{provider.url}"\n[windows]\n"{agent.model.name}" = 50000')
    server.base_url = f"{server.url}/to/added"
    agent.ask("Again.")
    assert agent.state()["windowTokens"] == 50_000

    server.configure("[rollover]\nthreshold_ratio = 7")
    agent.ask("Once more.")
    fault = server.api("GET", "/engine")["lastFault"]
    assert agent.state()["windowTokens"] == 50_000 and "threshold_ratio" in fault and "stay in force" in fault

    server.configure('[server]\nlanguage = "zh-hans"')
    assert agent.send().status == 404
    server.base_url = f"{server.url}/to/rig"  # from a flag, which no edit takes away
    assert "窗口" in agent.ask("/smart-compact").text


def test_allowed_hosts_come_and_go(start_server):
    server = start_server()
    for config, status in (('[server]\nallowed_hosts = ["team.test"]', 200), ("", 400)):
        server.configure(config)
        assert server.fetch("GET", "/widget.js", headers={"host": "team.test"}).status == status
