"""What was written into each file, by any agent's tools and in any language."""

import json

import pytest

from tests.context.anchor.session import STORY, WORK, Session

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
    assert session.section(WORK) == f"[7] src/tax.py: {CODE}"


@pytest.mark.parametrize(
    ("tool", "arguments", "title"),
    [
        ("bash", {"command": "cd src && sed -i 's/a.b/c/' tax.py"}, "Also in your edits"),
        ("str_replace_editor", {"command": "view", "path": "src/tax.py"}, "In your reads"),
        ("shell", {"command": ["bash", "-lc", "sed -n 1,80p tax.py"], "workdir": "src"}, "In your reads"),
        ("exec", 'const r = await tools.exec_command({cmd: "cat src/tax.py"}); text(r)', "In your reads"),
    ],
)
def test_other_files_are_named(tool, arguments, title):
    session = Session()
    session.call(tool, arguments)
    assert session.section(WORK) == f"{title}: src/tax.py"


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
def test_the_names_of_definitions_outlast_the_bodies_around_them(definition):
    session, body = Session(), "".join(f"    if (n > {n}) {{\n    step({n});\n" for n in range(200))
    session.call("write", {"path": "bill", "content": f"{body}{definition}\n{body}"})
    assert "total" in session.section(WORK, max_chars=3000).lower()


def test_only_the_newest_version_of_a_line_is_quoted():
    session = Session()
    session.call("write", {"path": "/srv/app/a.py", "content": "def kept():\nTIMEOUT = 30\ndef gone():\n"})
    session.call("edit", {"path": "app/a.py", "old": "= 30", "new": "= 60"})
    seq = session.call("edit", {"path": "/srv/app/a.py", "old": "def gone():", "new": ""}) - 2
    session.call("edit", {"path": "/srv/app/a.py", "old": "= 60", "new": "= 90"}, "Could not find the text")
    assert session.section(WORK).splitlines()[0] == f"[{seq}] /srv/app/a.py: kept; TIMEOUT = 60"
    assert "90" not in session.section(WORK)


def test_a_short_edit_is_quoted_as_it_was_written_with_the_name_that_it_falls_under():
    session = Session()
    old, new = "function total() {\n  log();\n  return 1;\n}", "  if (free) {\n    return 0;\n  }"
    session.call("edit", {"path": "b.js", "old": old, "new": old.replace("  return 1;", new)})
    assert session.section(WORK) == f"[7] b.js: total\n{new}"


@pytest.mark.parametrize(
    ("result", "failed"), [("No.", True), ("The user doesn't want to proceed.", False), ("Error: read it first", False)]
)
def test_an_edit_that_did_not_happen_is_no_work(result, failed):
    session = Session()
    session.call("Write", {"file_path": "tax.py", "content": CODE}, result, failed=failed)
    assert session.section(WORK) == "" and f"> {result}" in session.section(STORY)


def test_a_commit_is_quoted_with_its_message_as_typed():
    session, message = Session(), 'Round once\n\nIt\'s (really) "better".\n\nSigned-off-by: Ann'
    seq = session.run(f"git commit -m \"$(cat <<'EOF'\n{message}\nEOF\n)\"", "[main 1a2b3c4] Round once") - 2
    assert session.section(STORY).endswith(f'[{seq}] Committed [main 1a2b3c4]: Round once\n  It\'s (really) "better".')


@pytest.mark.parametrize("output", ["Get a review first.", "", "nothing to commit"])
def test_only_git_can_say_that_there_was_a_commit(output):
    session = Session()
    session.run("git commit -qam 'Round once'", output)
    assert "Committed" not in session.anchor().text and "`git commit -qam 'Round once'`" in session.section(STORY)


def test_a_commit_counts_although_the_push_after_it_failed():
    session = Session()
    session.run("git commit -am 'Round once' && git push", "[main 1a2b3c4] Round once\nfatal: no upstream branch")
    assert all(part in session.section(STORY) for part in ("Committed [main 1a2b3c4]: Round once", "> fatal: no up"))
