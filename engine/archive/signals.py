"""How the engine tells whoever listens that something happened. They come from worker threads: do not block."""

from django.dispatch import Signal

session_changed = Signal()  # after each write to a session, with its row as `session`. The database says what changed
usage_reported = Signal()  # with `usage`
window_opened = Signal()  # with `trigger`
rescue_recorded = Signal()  # with `ok`
fault_occurred = Signal()
