"""Where Django looks for the engine's tables."""

from engine.archive.models import *  # noqa: F403
