"""A task moves from the real Claude Code to the real Codex."""

import subprocess

from tests.agents.real import RULE, RealAgent
from tests.rig import ANCHOR, call
from tests.rig.server import TURNLEAF

DECISION = "Job 3 is the slow one, because it waits for a lock."


def test_codex_goes_on_from_claude_code_and_recalls_a_line_of_it(real, tmp_path):
    claude = real("claude")
    claude.ask("Find the slow job. Never restart the queue.", *claude.reading(*range(1, 6)), DECISION)

    codex = RealAgent("codex", claude.server, tmp_path, 200_000)
    codex.script = [call("ctx_history", op="search", query="exit1"), "Recalled."]
    command = [TURNLEAF, "run", "--from", claude.session[:8], "codex", *codex.habits.start, "Go on."]
    place = {"cwd": codex.folder, "env": codex.env, "stdin": subprocess.DEVNULL}
    done = subprocess.run(command, **place, capture_output=True, text=True, timeout=120, check=False)

    assert "Recalled." in done.stdout and not codex.model.invalid, done.stderr[-2000:]
    opening, recalled = codex.steps
    assert all(text in opening.text for text in (ANCHOR, "Never restart the queue.", DECISION, RULE))
    assert "HERON-1." not in opening.text and "HERON-1." in recalled.result
    assert recalled.extends(opening) and len(codex.sessions()) == 2
