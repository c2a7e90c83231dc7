"""A real agent shows the line about a cut request, and its model never reads it."""

import pytest

from tests.rig import filler


@pytest.mark.parametrize("kind", ["claude", "codex", "pi"])
def test_the_person_is_told_of_a_cut_and_the_model_is_not(real, kind):
    agent = real(kind, window=28_000, config="[rollover]\nauto = false")
    printed = agent.ask(filler("contract", 30_000), "Looks fine.")
    assert "Turnleaf: your message was too long" in printed and "Looks fine." in printed
    assert "Turnleaf" not in agent.ask("Thanks", "Welcome.")
    assert "Looks fine." in agent.steps[-1].texts("say") and "was too long" not in agent.steps[-1].text
    assert agent.archived().count("Looks fine.") == 1
