"""Sessions that are written straight into the archive, and read through Django's test client."""

import uuid

import pytest
from django.contrib.auth.models import User
from django.utils import translation

from engine.archive import trees
from engine.archive.models import Session, UsageRecord
from engine.archive.sessions import owner
from engine.context.events import Block, Kind, Role


@pytest.fixture
def client(client, db):
    client.force_login(owner())
    yield client
    translation.deactivate()  # the last request's language would stay, for whichever test comes next


@pytest.fixture
def stranger(db):
    return User.objects.create(username="stranger", is_staff=True)


@pytest.fixture
def archive(db):
    """`archive("asked", "answered", …)` makes a session of these texts, with a reading at each request."""

    def archive(*texts, user=None, name=None, **fields):
        session = Session.objects.create(
            user=user or owner(), name=name or uuid.uuid4().hex, window_tokens=64_000, **fields
        )

        def fill(tree):
            for turn, text in enumerate(texts):
                block = Block(Role.ASSISTANT if turn % 2 else Role.USER, Kind.TEXT, text)
                head = tree.session.head = tree.add(tree.session.head, block).seq
                if block.role is Role.USER:
                    tree.attach(UsageRecord(session=session, seq=head, window=1, estimated=10 * head, time=0))
            tree.save()

        trees.transact(session, fill)
        made.append(session)
        return Session.objects.get(pk=session.pk)

    made = []
    yield archive
    for session in made:
        trees.drop(session)
