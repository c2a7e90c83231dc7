"""Keeping personal details and secrets out of anchors."""

from engine.context.redaction.placeholders import Placeholders, redact

__all__ = ["Placeholders", "redact"]
