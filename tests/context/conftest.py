from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """The rules need no server, so all their tests are quick: the anchor's and the table of remedies among them."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.quick)
