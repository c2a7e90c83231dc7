from pathlib import Path

from engine.context.events import Task
from tests.context.anchor.session import Session, log

PAGE = Path(__file__).parents[3] / "docs/anchor.md"
OLD_TOTAL = "def total(lines):\n    return round(sum(round(line) for line in lines))"
NEW_TOTAL = "def total(lines):\n    return round(sum(lines))"
MIGRATION = "BATCH_SIZE = 500\n\ndef convert_archive(db):\n    db.copy('invoices_old', 'invoices', BATCH_SIZE)"


def documented_anchor():
    session = Session(None)
    session.ask("Port the billing export to the new schema.")
    session.call("read", {"path": "billing/export.py"}, OLD_TOTAL)
    session.call("read", {"path": "db/schema.sql"}, log("schema"))
    session.say("The export rounds each line and then the total.\nShall I round only the total?")
    session.ask("yes")
    session.call("edit", {"path": "billing/export.py", "old": OLD_TOTAL, "new": NEW_TOTAL})
    session.run("pytest tests/test_export.py", "FAILED test_totals - KeyError: 'net'\n1 failed, 11 passed")
    session.call("edit", {"path": "billing/totals.py", "old": "NET = 'net'", "new": "NET = 'net_amount'"})
    session.run("pytest tests/test_export.py", "12 passed")
    session.run("git commit -am 'Round the total once'", "[main 4f2a91c] Round the total once")
    notes = [session.note("Export ported; amounts are integer cents. The archive table is next.", "notes")]
    session.say("The export now rounds once, and its tests pass. The column net is net_amount in the new schema.")
    session.ask("Reports go to finance@example.com. Never edit a migration that has been applied.")
    session.say("Understood.")
    newest = session.ask("Now convert the archived invoices.")
    session.call("write", {"path": "db/migrations/0042_archive.py", "content": MIGRATION})
    session.run("make migrate", "ERROR: null value in column currency\n[exit code: 1]")
    session.say("Invoices from before 2019 have no currency. I will fill it from the customer's country and retry.")
    cut = session.call("read", {"path": "db/customers.sql"}) - 2
    tasks = [
        Task("Port the export", "completed", 3),
        Task("Convert archived invoices", "in_progress", 3),
        Task("Update the runbook", "pending", 3),
    ]
    return session.anchor(notes=notes, tasks=tasks, kept={1, newest}, cut=cut).text


def test_the_manual_shows_what_is_really_written():
    assert documented_anchor() in PAGE.read_text("utf-8")
