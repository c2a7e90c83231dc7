"""How checks and commands ended, and what a failure's cause and fix were."""

import json

import pytest

from tests.context.anchor.session import REMAINS, RESULTS, STORY, Session, log


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("Exit code 128\nfatal: no upstream branch", "fatal: no upstream branch"),
        (log("tsc") + "a.ts(3,1): error TS2304: no name\nnpm error code 2", "a.ts(3,1): error TS2304: no name"),
        ("Traceback (most recent call last):\n  File 'a.py'\nKeyError: 'total'", "KeyError: 'total'"),
        (log("test") + "\x1b[31m12 tests, 2 failures\x1b[0m", "12 tests, 2 failures"),
        (json.dumps({"output": "a\nerror: no rule\nb", "metadata": {"exit_code": 2}}), "error: no rule"),
        ("out of disk\n[exit code: 3]", "exit 3: out of disk"),
        ("编译中\n错误：缺少分号", "错误：缺少分号"),
    ],
)
def test_an_unmarked_failure_is_given_with_its_reason(output, reason):
    session = Session()
    seq = session.run("cd /srv && make check 2>&1 | tail -300", output)
    assert f"- Failed at [{seq}], and has not worked since: `make check`: {reason}\n" in session.section(REMAINS)
    assert f"> {reason}" in session.section(STORY)


@pytest.mark.parametrize(
    ("tool", "arguments", "output"),
    [
        ("read", {"path": "server.log"}, "Error: connection refused\nfatal: giving up"),
        ("bash", {"command": "tail server.log | grep -i error"}, "Error: connection refused"),
        ("bash", {"command": "git log --oneline"}, "error: handle the empty export"),
        ("bash", {"command": "grep -n total a.py"}, "(no output)\n\nCommand exited with code 1"),
        ("bash", {"command": "make test"}, "Process exited with code 0\n12 passed, 0 failed\nTotal errors: 0"),
        ("bash", {"command": "make test"}, "通过 12，失败：0"),
        ("deploy", {"service": "api"}, '{"error": null, "failed": 0}'),
    ],
)
def test_talk_of_errors_is_no_failure(tool, arguments, output):
    session = Session()
    session.call(tool, arguments, output)
    assert "Failed at" not in session.section(REMAINS)


def test_a_failure_is_fixed_only_by_the_same_thing_working_later():
    session = Session()
    session.run("pytest tests/test_tax.py")
    for _ in range(2):
        session.run("pytest -x tests/test_tax.py", "boom", failed=True)
    session.call("edit", {"path": "src/tax.py"})
    cut = session.run("pytest tests/test_other.py") + 1
    assert "failed 2 times:\n> boom" in session.section(STORY) and "boom" in session.section(REMAINS)
    passed = session.run("pytest -q") - 2
    assert f"(it worked at [{passed}] as `pytest -q` after changes to tax.py)" in session.section(STORY, cut=cut)
    assert "boom" not in session.section(REMAINS, cut=cut)


@pytest.mark.parametrize(
    ("command", "output", "line"),
    [
        ("CI=1 npm test | tail", log("js") + "Tests: 41 passed\nTime: 3 s", "`CI=1 npm test` passed: Tests: 41 passed"),
        ("make lint", "Wall time: 1 s\nProcess exited with code 0\nOutput:\n", "`make lint` passed"),
        ("cargo clippy", "", "`cargo clippy` passed"),
        ("go test ./...", "ok  \tshop/tax\t0.2s", "`go test ./...` passed: ok  \tshop/tax\t0.2s"),
        ("mix test", "Running in the background.", "`mix test` ended with: Running in the background."),
    ],
)
def test_a_check_is_given_once_with_its_latest_verdict(command, output, line):
    session = Session()
    session.run(command, "40 passed")
    seq = session.run(command, output) - 2
    assert session.section(RESULTS).splitlines()[1:] == [f"[{seq}] {line}"]


def test_a_throwaway_scripts_failure_fades_and_a_builds_does_not():
    session = Session()
    session.run("make", "error: no rule")
    session.run("python -c 'import tax'", "ImportError: tax")
    assert "ImportError" in session.section(REMAINS)
    for n in range(20):
        session.call("read", {"path": f"{n}.py"})
    assert "ImportError" not in session.anchor().text and "no rule" in session.section(REMAINS)
    session.run("git commit -am 'Build with ninja'")
    assert "no rule" not in session.anchor().text


def test_chores_and_outdated_looks_give_way_to_real_work():
    session = Session()
    session.run("alembic upgrade head")
    session.run("grep -n vat tax.py", "3:def vat(net):")
    for n in range(30):
        session.run(f"mkdir -p out/{n} && sed -i s/vat/tax/ tax.py", log("mkdir"))
    assert session.section(RESULTS).splitlines()[1:] == ["[7] `alembic upgrade head`"]


def test_an_edit_that_worked_at_the_next_try_is_no_news():
    session = Session()
    session.call("edit", {"path": "a.py"}, "Could not find the exact text in a.py")
    assert "Could not find" in session.section(REMAINS)
    session.call("edit", {"path": "a.py"})
    assert "Could not find" not in session.anchor().text
