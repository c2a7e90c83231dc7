"""Reads a provider's error, in whatever words it comes, into one `ProviderError`."""

from engine.context.errors.error import Ceiling, Condition, ErrorKind, Fault, Location, ProviderError, ThinkingRule
from engine.context.errors.reader import read_error
from engine.context.errors.statements import message_of

__all__ = [
    "Ceiling",
    "Condition",
    "ErrorKind",
    "Fault",
    "Location",
    "ProviderError",
    "ThinkingRule",
    "message_of",
    "read_error",
]
