import io

import pytest

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.sessions import owner
from engine.transfer.importing import import_log
from tests.logs.writers import WRITERS


@pytest.fixture(params=WRITERS, ids=lambda writer: writer.__name__)
def log(request):
    return request.param()


@pytest.fixture
def bring(db):
    """Imports a log, or some bytes, as the owner."""
    yield lambda log, name="log.jsonl": import_log(owner(), name, io.BytesIO(getattr(log, "data", log)))
    for session in Session.objects.all():
        trees.drop(session)
