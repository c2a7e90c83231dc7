"""A session's row has few writers, so that each of its columns can be reasoned about in one place."""

import ast
from pathlib import Path

from engine.archive.models import Session

ROOT = Path(__file__).parent.parent
WRITERS = {"engine/archive/models/session.py", "engine/archive/tree.py", "engine/operations/meter.py"}


def assigns_a_column(node):
    if not (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)):
        return False
    return ast.unparse(node.value).endswith("session") and hasattr(Session, node.attr)


def test_only_the_model_the_tree_and_the_meter_assign_a_sessions_columns():
    sources = [path for package in ("config", "dashboard", "engine") for path in (ROOT / package).rglob("*.py")]
    writers = {path for path in sources if any(map(assigns_a_column, ast.walk(ast.parse(path.read_text()))))}
    assert {path.relative_to(ROOT).as_posix() for path in writers} <= WRITERS
