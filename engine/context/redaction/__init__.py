"""Keeping personal details and secrets out of anchors, and credentials out of what crosses to another provider."""

from engine.context.redaction.credentials import secrets_in
from engine.context.redaction.placeholders import Placeholders, mask_credentials, redact

__all__ = ["Placeholders", "mask_credentials", "redact", "secrets_in"]
