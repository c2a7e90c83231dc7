"""Reading a provider's refusal, in whatever words it comes."""

from engine.context.overflow.ceiling import Ceiling
from engine.context.overflow.verdict import ErrorKind, Verdict, classify, refuses_tools

__all__ = ["Ceiling", "ErrorKind", "Verdict", "classify", "refuses_tools"]
