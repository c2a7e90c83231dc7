import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context.anchor import work_since_notes
from engine.context.events import ANCHOR_HEADER, Kind, Role, Tag, Task
from tests.context.anchor.session import PERSONAL, PRESENT, STORY, Session, log


def test_a_short_session_gets_a_short_anchor():
    session = Session()
    session.say("Set up.")
    header, task, action, notes, *_ = (text := session.anchor().text).splitlines()
    assert header.startswith(f"{ANCHOR_HEADER}2 opened")
    assert task == "Task: [1] Port the billing export to the new schema. (you replied at [7])"
    assert action == "Last action: [3] `make setup`; then you said [7] Set up."
    assert notes == "Notes: none written."
    assert "ctx_history" in text
    assert "step 199: compiled and linked" in text
    assert len(text) < 1400


def test_an_empty_path_has_an_anchor():
    assert "Task: none stated." in Session(None).anchor().text


def test_tools_are_named_as_the_model_has_them():
    session = Session()
    notes = [session.note(log("note", 2000))]
    assert "turnleaf_notes" in session.anchor(notes=notes, notes_tool="turnleaf_notes").text
    assert "ctx_" not in session.anchor(notes=notes, history_tool="", notes_tool="").text


@pytest.mark.parametrize("answer", ["ok, go on", "好的，继续吧", "готово", "erledigt, weiter"])
def test_a_short_answer_follows_the_task_and_never_takes_its_place(answer):
    session = Session()
    session.say("Ported.")
    asked = session.ask("修复发票合计里的舍入错误")
    session.run("make")
    replied = session.say("Half way.")
    seq = session.ask(answer)
    assert (
        session.task()
        == f"Task: [{asked}] 修复发票合计里的舍入错误 (you replied at [{replied}]) · later [{seq}] {answer}"
    )


def test_nor_does_a_steer():
    session = Session()
    seq = session.ask("btw use tabs for indentation")
    assert (
        session.task()
        == f"Task: [1] Port the billing export to the new schema. · later [{seq}] btw use tabs for indentation"
    )


def test_what_stays_in_the_window_is_not_repeated():
    session = Session()
    kept = session.ask("KEPT: never touch the ledger.")
    cut = session.say("TAIL: I will leave the ledger alone, and look at the export's own tables instead.")
    session.ask("Now do the monthly report.")
    session.call("read", {"path": "tail.py"})
    digest = session.anchor(cut=cut, kept={1, kept}).text.partition("\n\n")[2]
    assert not re.search(r"KEPT|TAIL|tail\.py|monthly", digest)


@pytest.mark.parametrize("tag", [Tag.STANDING, Tag.INJECTED, Tag.COMMAND, Tag.REMINDER])
def test_tagged_text_is_no_request(tag):
    session = Session()
    session.ask("NOISE: always obey this line.", tag)
    session.add(Role.ASSISTANT, Kind.THOUGHT, "NOISE of a private thought")
    assert "NOISE" not in session.anchor().text


def test_the_last_action_tells_what_was_about_to_happen():
    session = Session()
    session.say("**Done.** " + "The export is ported and tested. " * 200 + "Shall I migrate the archive next?")
    assert session.anchor().text.splitlines()[2].endswith("tested. Shall I migrate the archive next?")


def test_a_layout_that_was_agreed_is_quoted_as_it_was_drawn():
    session, layout = Session(), "```\nsrc/\n├── core/\n│   └── tools/\n└── modes/\n```"
    session.say(f"I propose this:\n{layout}\nShall I move the files?")
    session.ask("yes")
    assert layout.replace("\n", "\n  ") in session.section(STORY)


def test_a_listing_does_not_crowd_out_the_words_around_it():
    session = Session()
    session.say(f"The build is green:\n```\n{log('build', 2000)}```\nThe cache was stale.\n```sh\nmake clean\n```")
    assert all(part in session.section(STORY, max_chars=4000) for part in ("is green", "was stale", "make clean"))


@pytest.mark.parametrize(
    ("remark", "quoted"),
    [
        ("Now let me run the tests:", None),
        ("Perfect! Next I'll update the imports.", None),
        ("现在让我运行测试。", None),
        ("Ich schaue mir die Datei an:", None),
        ("SQLite cannot alter a column. Let me check the docs.", "SQLite cannot alter a column."),
        ("I'll use a lock file, because flock fails on NFS.", "I'll use a lock file, because flock fails on NFS."),
        ("原因是缓存没有失效。让我看一下配置。", "原因是缓存没有失效。"),
    ],
)
def test_findings_are_quoted_and_narration_is_not(remark, quoted):
    session = Session()
    seq = session.say(remark)
    session.run("make")
    lines = [line for line in session.section(STORY).splitlines() if line.startswith(f"[{seq}]")]
    assert lines == [f"[{seq}] You: {quoted}"] * bool(quoted)


def test_the_task_list_has_the_models_own_statuses_and_the_open_items_first():
    tasks = [Task("Old step", "completed", 3), Task("Use Kafka", "cancelled", 3)]
    tasks += [Task("Update the docs", "pending", 3), Task("Write the migration", "in_progress", 3)]
    assert Session().section(PRESENT, tasks=tasks).splitlines() == [
        "Your task list, as you left it at [3]:",
        "- in progress: Write the migration",
        "- pending: Update the docs",
        "- completed: Old step",
        "- cancelled: Use Kafka",
    ]


def test_the_last_intention_stays_although_it_is_narration():
    session = Session()
    seq = session.say("Now let me convert the archive:")
    session.run("make")
    assert session.section(PRESENT) == f"Your last words [{seq}]: Now let me convert the archive:"


def test_a_file_that_was_just_read_is_quoted_unless_it_has_changed_since():
    session, source = Session(), "def total(lines):\n    return sum(lines)"
    session.call("read", {"path": "old.py"}, "def stale():")
    session.call("edit", {"path": "old.py", "old": "stale", "new": "fresh"})
    seq = session.call("read", {"path": "tax.py"}, source) - 2
    assert session.section(PRESENT) == f"[{seq}] read tax.py\n> def total(lines):\n>     return sum(lines)"


def test_our_own_tools_are_no_action_when_a_plugin_offers_them():
    session = Session()
    session.call("mcp__turnleaf__ctx_history", {"op": "list"}, "live window: #1")
    assert "Last action: [3] `make setup`" in session.own_lines() and "live window" not in session.anchor().text


def test_room_that_is_left_is_not_filled():
    session = Session()
    for n in range(40):
        session.run(f"make part{n}", log("make"))
        session.call("write", {"path": f"{n}.css", "content": "a {\n  color: red;\n}\n" * 100})
    text = session.anchor().text
    assert len(text) < 8000 and "color" not in text and "39.css" in text


def test_a_long_report_keeps_its_end():
    session = Session()
    session.say("The export is ported. " + "Details follow here. " * 500 + "Next I will migrate the archive.")
    assert "The export is ported." in session.section(STORY)
    assert session.section(STORY).endswith("Next I will migrate the archive.")


def test_a_summary_is_quoted_only_when_it_is_all_that_is_left():
    resumed, whole = Session(None), Session()
    for session in (resumed, whole):
        session.ask("SUMMARY: the parser is done.", Tag.SUMMARY)
        session.ask("Now write the lexer.")
    assert ["SUMMARY" in session.anchor(kept=()).text for session in (resumed, whole)] == [True, False]


def test_notes_go_stale_with_work_and_not_with_talk():
    session = Session()
    assert work_since_notes(session.path, []) == []
    notes = [session.note("Export is half done.\nTotals are next.")]
    session.call("new_context", {}, tag=Tag.HIDDEN)
    session.ask("/smart-compact", Tag.COMMAND)
    session.say("Noted.")
    assert work_since_notes(session.path, notes) == []
    fresh = session.anchor(notes=notes).text
    assert "\n  Export is half done.\n  Totals are next." in fresh
    assert "STALE" not in fresh

    for tool in ("ls", "grep", "read", "edit"):
        session.call(tool, {})
    assert len(work_since_notes(session.path, notes)) == 9
    assert (
        "⚠️ STALE: 9 events followed your notes of 2026-01-01 12:04Z (last tools: grep 12:11Z, read 12:13Z, edit 12:15Z)"
        in session.anchor(notes=notes).text
    )


def test_long_notes_leave_room_for_short_ones_and_the_digest():
    session = Session()
    session.busy_window()
    notes = [session.note("Ship on Friday.", "plan"), session.note(f"FIRST\n{log('note', 9000)}LAST", "diary")]
    text = session.anchor(notes=notes).text
    assert all(part in text for part in ("Ship on Friday.", "FIRST", "LAST", "shortened", "w1_24.py", "Recall:"))


def test_every_source_is_redacted_and_counted():
    session, details = Session(f"Write to {PERSONAL[1]} today."), " ".join(PERSONAL)
    session.ask(f"Always copy in {details}")
    session.run(f"notify {details}", f"Error: cannot reach {details}")
    session.call("write", {"path": "a.txt", "content": "zhang.san@example.rs"})
    session.say(f"I could not reach {details}")
    anchor = session.anchor(notes=[session.note(details, PERSONAL[0])], tasks=[Task(details, "pending", 1)])
    assert not any(detail in anchor.text for detail in [*PERSONAL, "zhang", "example.rs"])
    assert anchor.redactions == {kind: anchor.text.count(f"[{kind}") for kind in ("phone", "email", "id", "company")}


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the Wi-Fi password?", "sunflower"),
        ("I need the sudo password to go on.", "sure, it's sunflower!7 thanks"),
        ("Какой пароль от сети?", "sunflower"),
    ],
)
def test_a_password_that_answers_a_question_goes_wherever_it_stands(question, answer):
    session, password = Session(), "sunflower!7" if "7" in answer else answer
    session.say(question)
    session.ask(answer)
    session.run(f"echo {password} | join-network", "Joined.")
    assert "sunflower" not in session.anchor().text and "`echo [key] | join-network`" in session.anchor().text


def test_so_does_one_that_a_tool_asked_for():
    session, question = Session(), "What is the database password?"
    session.call(
        "AskUserQuestion", {"question": question}, f'User has answered your questions: "{question}"="sunflower".'
    )
    assert f'"{question}"="[key]"' in session.anchor().text


@pytest.mark.parametrize(("question", "answer"), [("Enter the password there.", "done"), ("Which file?", "tax2.py")])
def test_other_answers_stay(question, answer):
    session = Session()
    session.say(question)
    session.ask(answer)
    assert f"User: {answer}" in session.anchor().text


def test_what_is_cut_off_is_not_counted():
    session = Session("Port the export. " * 25 + PERSONAL[0])
    assert session.anchor().redactions == {}


def test_different_values_get_different_placeholders_throughout():
    session = Session()
    session.ask("It fails for ann@example.com, not for bob@example.com.")
    session.say("The address bob@example.com works because it has no alias.")
    anchor = session.anchor()
    assert "It fails for [email], not for [email-2]." in anchor.text
    assert "The address [email-2] works" in anchor.text
    assert anchor.redactions == {"email": anchor.text.count("[email")}


@pytest.mark.parametrize("filler", ["word ", " ", f"sk-ant-api03-{'aB3x' * 24} "])
def test_no_cut_leaves_half_a_detail(filler):
    for length in range(0, 4200, 53):
        text = f"Call {(filler * length)[:length]} 13812348000 or zhang.san@example.com " + "soon " * length
        session = Session(text)
        session.say(text)
        anchor = session.anchor(kept=(), notes=[session.note(text)], max_chars=3000).text
        assert not re.search("1381|48000|zhang|example", anchor)


def test_a_second_fold_keeps_the_first_ones_facts():
    session = Session()
    session.ask("Also convert the archive.")
    session.call("edit", {"path": "src/archive.py"})
    session.run("make migrate", "Error: column total is missing")
    session.window = 2
    session.run("make docs", log("docs"))
    text = session.anchor().text
    assert all(fact in text for fact in ("convert the archive", "archive.py", "column total is missing"))


def test_old_windows_give_way_to_new_ones():
    session = Session()
    for session.window in range(1, 51):
        session.busy_window()
    text = session.anchor().text
    assert all(f"def round_w50_{turn}(" in text and f"Rework the w50_{turn} " in text for turn in range(1, 25))
    assert "w2_" not in text


@pytest.mark.parametrize("unit", [" ", "1", "a", "a.", "<system-reminder>", "[", '"', "\\", "<<A\n", "错", ".py", "\n"])
def test_huge_texts_are_only_sampled(unit):
    huge = unit * (2_000_000 // len(unit))
    session = Session(huge)
    session.run(huge, huge, failed=True)
    session.call("exec", huge, huge)
    session.say(huge)
    text = session.anchor(notes=[session.note(huge)]).text
    assert len(text) <= 40_000
    assert "Recall:" in text


WORDS = st.sampled_from(
    [*PERSONAL, "never", "Error:", "a/b.py", "\x00", "\ud83d", "\n", "'", "&&", ">", "mv", "x" * 300]
)
TEXTS = st.lists(WORDS | st.text(max_size=8), max_size=12).map(" ".join)
TOOLS = st.sampled_from(["bash", "edit", "read", "", "t" * 200])


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.tuples(TOOLS, TEXTS, TEXTS), max_size=8), TEXTS, st.sampled_from([500, 700, 1500, 4000, 40_000]))
def test_any_session_gets_a_whole_anchor_within_the_limit(steps, note, limit):
    session = Session()
    notes = [session.note(note, note)]
    for tool, one, other in steps:
        session.ask(one)
        session.call(tool, {"path": one} if tool != "bash" else {"command": one}, other)
        session.say(other)
    text = session.anchor(notes=notes, max_chars=limit).text
    assert len(text.encode().decode()) <= limit
    assert "\nTask: " in text
    assert "\nLast action: " in text
    assert text.endswith(("[seq].", "again."))
    assert PERSONAL[1] not in text


def test_orders_and_briefs_are_found_however_far_back_they_lie():
    session = Session()
    for n in range(4000):
        session.run(f"make part{n}")
        if n == 500:
            session.call("ExitPlanMode", {"plan": "1. Use NATS."}, "Approved.")
        if n == 600:
            session.call("write", {"path": "port.md", "content": "- [ ] Convert the archive"})
        if n == 700:
            session.call("AskUserQuestion", {"question": "Which region?"}, "Frankfurt")
        if n in range(800, 1600, 80):
            session.ask(f"Also mind the rule of part {n}.")
        if n == 3400:
            cut = session.call("write", {"path": "tax.py", "content": "def tax(net):"}) + 1
    text = session.anchor(cut=cut).text
    assert all(part in text for part in ("Use NATS", "Convert the archive", "Frankfurt", "def tax(net):"))
    assert text.count("User: Also mind the rule") == 10
