import uuid

import pytest


@pytest.fixture
def shop():
    """A project of this test's own."""
    return f"/srv/shop-{uuid.uuid4().hex}"
