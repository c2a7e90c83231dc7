"""What was written into each file, by any agent's tools and in any language."""

import json

import pytest

from tests.context.anchor.session import REMAINS, WORK, Session

CODE = "def tax(net):"
PATCH = f"*** Begin Patch\n*** Update File: src/tax.py\n@@\n-def vat(net):\n+{CODE}\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "src/tax.py", "old_string": "\ud83d", "new_string": CODE}),
        ("MultiEdit", {"file_path": "src\\tax.py", "edits": [{"old_string": "a", "new_string": CODE}]}),
        ("edit", {"path": "src/tax.py", "edits": [{"oldText": "a", "newText": CODE}]}),
        ("write", {"filePath": "src/tax.py", "content": CODE}),
        ("mcp__fs__write_file", {"arguments": json.dumps({"files": [{"path": "src/tax.py", "content": CODE}]})}),
        ("str_replace_editor", {"command": "create", "path": "src/tax.py", "file_text": CODE}),
        ("replace_in_file", {"path": "src/tax.py", "diff": f"------- SEARCH\na\n=======\n{CODE}\n+++++++ REPLACE"}),
        ("apply_patch", PATCH),
        ("apply_patch", {"input": PATCH}),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})"),
        ("bash", {"command": f"cd src && cat > tax.py <<'EOF'\n{CODE}\nEOF"}),
    ],
)
def test_what_was_written_is_found_in_any_agents_calls(tool, arguments):
    session = Session()
    session.call(tool, arguments)
    assert session.section(WORK) == f"[7] src/tax.py:\n  {CODE}"


@pytest.mark.parametrize(
    ("tool", "arguments", "title"),
    [
        ("bash", {"command": "cd src && sed -i 's/a.b/c/' tax.py"}, "Also changed"),
        ("bash", {"command": "rm -f src/tax.py 2>/dev/null"}, "Removed or moved away"),
        ("str_replace_editor", {"command": "view", "path": "src/tax.py"}, "Read"),
        ("shell", {"command": ["bash", "-lc", "sed -n 1,80p tax.py"], "workdir": "src"}, "Read"),
        ("exec", 'const r = await tools.exec_command({cmd: "cat src/tax.py"}); text(r)', "Read"),
    ],
)
def test_other_files_are_named(tool, arguments, title):
    session = Session()
    session.call(tool, arguments)
    assert session.section(WORK) == f"{title}:\n  src/tax.py"


@pytest.mark.parametrize(
    "definition",
    [
        "async def total(lines):",
        "export const total = async (lines: Line[]): Promise<number> => {",
        "func (b *Bill) Total() (int, error) {",
        "pub(crate) fn total(lines: &[Line]) -> u64 {",
        "public List<Line> total(Bill bill) throws TaxException {",
        "static int total(struct bill *b) {",
        "total :: [Line] -> Int",
        "defp total(lines) do",
        'it "totals the lines" do',
        "CREATE TABLE totals (",
        "MAX_TOTAL = 10_000",
    ],
)
def test_definitions_outlast_the_bodies_around_them(definition):
    session, body = Session(), "".join(f"    if (n > {n}) {{\n    step({n});\n" for n in range(200))
    session.call("write", {"path": "total", "content": f"{body}{definition}\n{body}"})
    assert f"  {definition}" in session.section(WORK, max_chars=3000).splitlines()


def test_only_the_newest_version_of_a_line_is_quoted():
    session = Session()
    session.call("read", {"path": "/srv/app/a.py"}, "1→def theirs():")
    session.call("write", {"path": "/srv/app/a.py", "content": "def theirs():\nTIMEOUT = 30\ndef gone():\n"})
    session.call("edit", {"path": "app/a.py", "old": "= 30", "new": "= 60"})
    seq = session.call("edit", {"path": "/srv/app/a.py", "old": "def gone():", "new": ""}) - 2
    session.call("edit", {"path": "/srv/app/a.py", "old": "= 60", "new": "= 90"}, "Could not find the text")
    assert session.section(WORK) == f"[{seq}] /srv/app/a.py:\n  TIMEOUT = 60"


def test_a_changed_line_comes_with_its_definition_and_imports_take_one_line():
    session = Session()
    old = 'import a from "./a.js";\nfunction total() {\n  log();\n  return 1;'
    session.call("edit", {"path": "b.js", "old": old, "new": old.replace("1", "sum()")})
    assert session.section(WORK).splitlines()[1:] == ["  (uses ./a.js)", "  function total() {", "  return sum();"]


def test_commits_are_quoted_and_what_followed_them_remains():
    session = Session()
    session.call("edit", {"path": "a.py"})
    message = 'Round once\n\nIt\'s (really) "better".\n\nSigned-off-by: Ann'
    seq = session.run(f"git add -A && git commit -m \"$(cat <<'EOF'\n{message}\nEOF\n)\"", "[main 1a2b3c4] Round") - 2
    session.call("edit", {"path": "b.py"})
    session.run("git commit -am 'Round twice'", "error: the hook refused")
    assert session.section(WORK).startswith(
        f"[{seq}] Committed [main 1a2b3c4]: Round once\nIt's (really) 'better'.\nAlso"
    )
    assert f"- Changed since the last commit [{seq}]: b.py\n" in session.section(REMAINS)


def test_a_commit_counts_although_the_push_after_it_failed():
    session = Session()
    session.call("edit", {"path": "a.py"})
    session.run("git commit -am 'Round once' && git push", "[main 1a2b3c4] Round once\nfatal: no upstream branch")
    assert "Committed [main 1a2b3c4]: Round once" in session.section(WORK)
    assert "no upstream branch" in session.section(REMAINS) and "a.py" not in session.section(REMAINS)
