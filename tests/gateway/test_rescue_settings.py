"""Each `[rescue]` setting does what it says. Those that only shape a plan are in tests/context/test_ladder.py."""

import pytest

from tests.gateway.test_rescue import NO_NUMBERS, receipt_of, talked
from tests.rig import ANCHOR, DIALECTS, fail, filler


@pytest.fixture
def stuck_with(start_server, new_agent):
    """Starts a server with these settings, and gives a maker of agents whose 16k window it does not know."""

    def stuck_with(config):
        server = start_server(config)
        return lambda protocol="chat", **traits: new_agent(
            protocol, on=server, window=16_000, **{"told": False} | traits
        )

    return stuck_with


def test_with_rescue_off_the_agent_gets_the_overflow(stuck_with):
    agent = talked(stuck_with("[rescue]\nenabled = false")())
    assert agent.hear("Go on.").send().status == 400 and len(agent.model.overflows) == 1
    assert "rescue.enabled" in agent.post("rescue")["receipt"] and agent.state()["windowNo"] == 1


def test_diagnose_only_reports(stuck_with):
    agent = talked(stuck_with("[rescue]\nmode = 'diagnose'")())
    assert agent.hear("Go on.").send().status == 400 and len(agent.model.overflows) == 1
    outcome = agent.post("rescue")
    assert (outcome["ok"], outcome["windowNo"]) == (False, 1)
    assert "diagnose" in outcome["receipt"] and "Folded" in outcome["receipt"]


def test_fold_skips_the_slot_and_its_digest_and_pin_follow_the_settings(stuck_with):
    settings = "mode = 'fold'\nmax_digest_chars = 900\npin_first_user_message = false\nexcerpt_chars = 200"
    stuck = stuck_with(
        f"[rescue]\n{settings}\nwindow_fallback = 50000\ntarget_ratio = 0.2\nverbose = false\ndebug = true"
    )
    agent = stuck()
    agent.ask("Hello.")
    assert agent.state()["windowTokens"] == 50_000
    talked(agent).ask("Go on.")
    first, anchor = agent.model.last.texts("user")[0], agent.server.api("GET", f"/sessions/{agent.session}/windows")
    assert first.startswith(ANCHOR) and len(anchor["items"][-1]["anchor"]) <= 900
    assert agent.model.last.tokens <= 0.2 * 16_000
    assert "digest: taken" in receipt_of(agent) and "Rescued" not in agent.server.log
    assert "of 50000 tokens are used" in agent.server.log and "status 400 reads as" in agent.server.log
    paster = stuck()
    paster.ask(filler("paste", 30_000))
    assert 400 < len(paster.model.last.texts("user")[0]) < 600


def test_switching_off_doors_trimming_and_preflight_and_adding_a_pattern(stuck_with):
    switches = ("register_tools", "register_commands", "trim_oversized_messages", "preflight")
    settings = "".join(f"{switch} = false\n" for switch in switches)
    stuck = stuck_with(f"[rescue]\n{settings}extra_patterns = ['BUCKET is (full|brimming)']\nmax_attempts_per_turn = 1")
    agent = talked(stuck(overflow=fail(418, "the bucket is brimming")))
    assert agent.ask("/rescue", "The model's.").text == "The model's." and len(agent.model.overflows) == 1
    assert [tool for tool in agent.model.last.tools if "rescue" in tool] == [] and "ctx_notes" in agent.model.last.tools

    paster = stuck(told=True).hear(filler("paste", 30_000))
    assert paster.send().status == 400 and len(paster.model.overflows) == 1

    unlucky = talked(stuck(otherwise=NO_NUMBERS, overflow=NO_NUMBERS), turns=100).hear("Go on.")
    assert unlucky.send().status == 400 and len(unlucky.model.seen + unlucky.model.overflows) == 2


def test_with_rollover_off_the_agent_is_asked_to_compact_and_then_folded(stuck_with):
    stuck = stuck_with("[rollover]\nenabled = false")
    for protocol in DIALECTS:
        agent = talked(stuck(protocol, overflow=NO_NUMBERS)).hear("Go on.")
        handed = agent.send()
        assert handed.status == 400 and "maximum context length" in handed.text
        assert (agent.state()["engineMounted"], agent.state()["windowNo"]) == (False, 1)
        assert agent.step("Alive.").text == "Alive." and ANCHOR in agent.model.last.text
    assert "rollover.enabled" in agent.ask("/smart-compact").text and "new_context" not in agent.model.last.tools


def test_a_refused_compaction_is_not_asked_for_again_until_restart(stuck_with):
    stuck = stuck_with("[rollover]\nenabled = false\n[rescue]\nlane_refusal_patterns = ['compaction is not yours']")

    def of_dsh(agent):
        agent.headers = {"x-deepseek-harness-session-id": agent.session}
        return agent

    compacting = of_dsh(stuck())
    compacting.ask("Hello.")
    compacting.headers["x-deepseek-harness-compact"] = "1"
    assert compacting.hear("Summarise.").send(fail(400, "Compaction is not yours")).status == 400
    agent = of_dsh(talked(stuck()))
    assert (
        agent.ask("Go on.", "Alive.").text == "Alive."
        and "not asked to compact again" in agent.ask("/rescue status").text
    )
    agent.server.restart()
    assert of_dsh(talked(stuck())).hear("Go on.").send().status == 400


def test_with_no_model_allowed_the_agent_is_never_asked(stuck_with):
    agent = talked(stuck_with("[rollover]\nenabled = false\n[rescue]\nzero_model_only = true")())
    assert agent.ask("Go on.", "Alive.").text == "Alive."
