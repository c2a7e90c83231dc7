"""Files as crashes, editors and mistakes leave them."""

import copy
import io
import json
import random
import re
import tracemalloc

import pytest
import zstandard

from engine.agents.logs import LogError, rows
from engine.archive.models import Session
from engine.maintenance.forgetting import forget
from engine.transfer.exporting import as_json_lines, as_markdown
from engine.transfer.scanning import scan
from tests.logs.looking import shape, texts
from tests.logs.writers import Claude, Dsh, Pi

SAVED = {
    "bom": lambda lines: b"\xef\xbb\xbf" + b"".join(lines),
    "bom on a blank line": lambda lines: b"\xef\xbb\xbf\r\n" + b"".join(lines),
    "crlf": lambda lines: b"".join(lines).replace(b"\n", b"\r\n"),
    "blank lines": lambda lines: b"\n" * 200 + b" \t\n\n".join(lines),
    "no last newline": lambda lines: b"".join(lines).rstrip(),
    "unknown rows": lambda lines: b'{"type": "invented", "data": 7}\n'.join(lines),
    "one frame": lambda lines: zstandard.compress(b"".join(lines)),
    "frames that split lines": lambda lines: b"".join(zstandard.compress(p) for x in lines for p in (x[:9], x[9:])),
}
ODD_VALUES = [None, True, -1, 0, 10**30, 1e400, "", "\0\ud83d", "x" * 300, [], [None], [[]], {}, {"type": "text"}]
ROUNDS = 20
REFUSALS = r"log\.jsonl( is in no known format| holds no conversation| is an export |, line \d+: .* Export the session)"


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_same_session(bring, log, how, monkeypatch):
    log.work("one").work("two").compact("Summary.").work("three")
    if type(log).__name__ == "OldPi" and how == "unknown rows":  # it counts rows, whatever they are
        log.rows = [row for row in log.rows if row["type"] != "compaction"]
    clean = shape(bring(log).session)
    forget(Session.objects.get())
    monkeypatch.setattr(rows, "CHUNK_BYTES", 61)
    imported = bring(SAVED[how](log.lines))
    assert (shape(imported.session), imported.warnings) == (clean, [])


def test_a_torn_last_line_loses_nothing_else(bring, log):
    whole = list(log.work("one").texts)
    lines = log.ask("Torn.").lines
    at = next(n for n, line in enumerate(lines) if b"Torn." in line)
    imported = bring(b"".join(lines[:at]) + lines[at][:-20])
    assert set(whole) <= set(texts(imported.session))
    assert imported.warnings == [f"log.jsonl: skipped the unreadable line {at + 1}."]
    assert bring(log).events == 1


def test_a_torn_line_in_the_middle_leaves_one_path(bring, log):
    lines = log.work("one").work("two").lines
    session = bring(b"".join(line[:30] + b"\n" if b"Finished one." in line else line for line in lines)).session
    assert set(log.texts) - set(texts(session)) == {"Finished one."}
    assert all(event.parent == event.seq - 1 for event in session.events.all())


@pytest.mark.parametrize("kept", [2, 7, 40, -9])
@pytest.mark.parametrize("torn", ["Finished one.", "Finished two."])
def test_a_torn_frame_loses_nothing_else(bring, torn, kept):
    log = Dsh().work("one").work("two")
    frames = [f[:kept] if torn.encode() in line else f for f, line in zip(log.frames, log.lines, strict=True)]
    imported = bring(b"".join(frames))
    assert set(log.texts) - set(texts(imported.session)) == {torn}
    assert "torn zstandard frame" in imported.warnings[-1]


@pytest.mark.parametrize("data", [b"", b"hello\n", b'{"a": 1}\n', b"[1]\n", b"[" * 100_000, bytes(range(256)) * 50])
def test_an_unknown_format_is_named_with_the_known_ones(bring, data):
    with pytest.raises(LogError, match=r"notes\.txt is in no known format.*dsh.*Claude Code, Codex, opencode, pi"):
        bring(data, "notes.txt")
    assert not Session.objects.exists()


def test_a_log_without_a_conversation_makes_no_session(bring, log):
    with pytest.raises(LogError, match="holds no conversation"):
        bring(log)
    assert not Session.objects.exists()


@pytest.mark.parametrize(("byte", "limit"), [(b"x", "1,024 MiB"), (b"\n", r"[\d,]+ lines")])
def test_a_frame_that_unpacks_without_end_is_refused_in_little_memory(bring, byte, limit):
    run = b"\x02\x00\x10" + byte  # a block of 128 KiB that is not the last
    endless = zstandard.FRAME_HEADER + b"\x00\x58" + run * 100_000
    tracemalloc.start()
    with pytest.raises(LogError, match=f"unpacks to more than {limit}"):
        bring(Dsh().work("one").data + endless)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 << 20
    assert not Session.objects.exists()


def test_an_overlong_line_is_refused_by_its_number(bring, monkeypatch):
    monkeypatch.setattr(rows, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(LogError, match="line 2 is longer than 1 MiB"):
        bring(Pi().ask("x" * (3 << 20)))


def test_rows_that_say_nothing_are_not_kept_in_memory(db):
    log = Claude().work("one")
    for _ in range(300):
        log.row("progress", data="x" * 100_000)
    file = io.BytesIO(log.data)
    scan("warm", file)
    tracemalloc.start()
    assert scan("log", file).session.last_seq == 8
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def mangled(dice, originals):
    changed = copy.deepcopy(originals)
    for _ in range(dice.randint(1, 6)):
        places = list(_places(changed))
        (holder, key), (donor, other) = dice.choices(places, k=2)
        if dice.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(dice.choice([donor[other], *ODD_VALUES]))
    return b"".join(json.dumps(row).encode() + b"\n" for row in changed)


def is_imported(bring, data):
    """Either a clear refusal that stores nothing, or a session that can be read out and imported again to no effect."""
    try:
        session = bring(data).session
    except LogError as refusal:
        assert re.match(REFUSALS, str(refusal))
        assert not Session.objects.exists()
        return False
    assert bring(data).events == 0
    assert b"".join(as_markdown(session))
    assert bring(b"".join(as_json_lines(session))).events == 0
    assert scan("log.jsonl", io.BytesIO(data)).session.last_seq == session.last_seq
    forget(session)
    return True


def test_no_mangled_log_crashes(bring, log):
    log.usage, dice = 100, random.Random(6)
    log.work("one").ask("Two.").compact("Summary.").work("three").entitle("Title")
    imported = sum(is_imported(bring, mangled(dice, log.rows)) for _ in range(ROUNDS))
    assert imported > ROUNDS // 2, "a damaged row costs that row, and seldom the log"


def test_no_mangled_export_crashes(bring):
    log, dice = Dsh(), random.Random(6)
    log.usage = 100
    session = bring(log.ask("One.").reply("Yes.").ask("Two.").compact("Summary.").reply("No.")).session
    lines = [json.loads(line) for line in as_json_lines(session)]
    forget(session)
    assert {is_imported(bring, mangled(dice, lines)) for _ in range(ROUNDS * 3)} == {True, False}
