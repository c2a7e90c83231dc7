"""Commands are shown as typed, with how their output ended, and nothing is claimed that the record does not state."""

import json
import re

import pytest

from tests.context.anchor.session import STORY, Session, log

VERDICTS = r"passed|succeeded|worked|fixed|failed|\(done\)|remains"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (log("tsc", 50) + "a.ts(3,1): error TS2304: no name\n" + log("more", 50), "a.ts(3,1): error TS2304: no name"),
        (log("test") + "\x1b[31m12 tests, 2 failures\x1b[0m\nTime: 3 s", "12 tests, 2 failures"),
        (json.dumps({"output": "a\nerror: no rule\nb"}), "error: no rule"),
        (log("PASS") + "free(): invalid pointer", "free(): invalid pointer"),
        ("Found 3 issues.", "Found 3 issues."),
        ("12 passed", "12 passed"),
    ],
)
def test_an_output_speaks_for_itself(output, line):
    session, command = Session(), "cd /srv && make check 2>&1 | tail -300"
    seq = session.run(command, output) - 2
    assert f"[{seq}] `{command}`" in session.own_lines() and line in session.section(STORY)
    assert not re.search(VERDICTS, "\n".join(session.own_lines()))


@pytest.mark.parametrize(
    ("agent", "tool", "output", "failed", "outcome"),
    [
        ("claude", "Bash", "Exit code 2\nboom", True, " (exit 2)"),
        ("claude", "Bash", "boom", True, " (failed)"),
        ("claude", "Bash", "Exit code 2\nsaid the log that was printed", False, ""),
        ("claude", "Bash", "[Request interrupted by user for tool use]\nDownloading", False, " (stopped)"),
        ("claude", "Bash", "boom\n[exit code: 2]", False, ""),
        ("codex", "shell_command", "Exit code: 2\nWall time: 0 seconds\nOutput:\nboom", False, " (exit 2)"),
        ("codex", "exec_command", "Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 2\n", False, ""),
        ("codex", "shell", json.dumps({"output": "boom", "metadata": {"exit_code": 2, "s": 1}}), False, " (exit 2)"),
        ("pi", "bash", "boom\n\nCommand exited with code 2", False, " (exit 2)"),
        ("dsh", "bash", "boom\n[exit code: 2]", False, " (exit 2)"),
    ],
)
def test_a_bad_end_takes_the_agents_flag_or_its_exit_status(agent, tool, output, failed, outcome):
    session = Session(agent=agent)
    session.call(tool, {"command": "make"}, output, failed=failed)
    assert f"Last action: [7] `make`{outcome}" in session.own_lines()


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"command": "export PATH=/opt/bin:$PATH && nvcc a.cu"}, "`export PATH=/opt/bin:$PATH && nvcc a.cu`"),
        ({"command": "cd src\nmake  'a  b'"}, "`cd src↵make  'a  b'`"),
        ({"command": ["git", "tag", "-m", "a b"]}, "`git tag -m 'a b'`"),
        ({"command": ["bash", "-lc", "make | tail"], "workdir": "/srv"}, "`make | tail` in /srv/"),
    ],
)
def test_a_command_is_as_typed(arguments, shown):
    session = Session()
    session.call("shell", arguments)
    assert f"[7] {shown}" in session.own_lines()


def test_only_the_newest_run_of_a_command_is_quoted_and_none_if_that_is_in_the_tail():
    session = Session()
    session.run("pytest -x tests/test_tax.py", "1 failed", failed=True)
    cut = session.run("pytest tests/test_tax.py", "3 passed") - 2
    assert "1 failed" not in session.anchor().text and "> 3 passed" in session.section(STORY)
    assert "pytest" not in session.section(STORY, cut=cut)


def test_trouble_is_not_shown_without_the_run_that_followed_it():
    session = Session()
    session.run("nvcc a.cu", "nvcc: command not found", failed=True)
    session.run("/opt/cuda/bin/nvcc b.cu", "")
    for n in range(30):
        session.run(f"tool{n} --run", log("tool"))
    for limit in range(1500, 9000, 500):
        text = session.anchor(max_chars=limit).text
        assert "command not found" not in text or "/opt/cuda/bin/nvcc" in text
    assert "command not found" in session.anchor().text


def test_old_looks_and_small_file_operations_give_way_to_real_work():
    session = Session(None)
    session.run("alembic upgrade head")
    session.run("grep -n vat tax.py", "3:def vat(net):")
    for n in range(5):
        session.run(f"mkdir -p out/{n}")
        session.call("edit", {"path": "tax.py"})
    assert [line for line in session.section(STORY).splitlines() if "mkdir" not in line] == [
        "[1] `alembic upgrade head`"
    ]
