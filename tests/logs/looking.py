"""What the tests ask of an archived session."""

from engine.operations.snapshots import head_snapshot


def texts(session):
    return [event.text for event in session.events.order_by("seq")]


def live(session):
    """What the model would see next."""
    snapshot = head_snapshot(session)
    return "\n".join(event.block.text for event in snapshot.visible(snapshot.window))


def shape(session):
    """The events, less what differs between two sessions of the same words."""
    return [(e.seq, e.parent, e.window, e.role, e.kind, e.tag, e.time, e.text) for e in session.events.order_by("seq")]
