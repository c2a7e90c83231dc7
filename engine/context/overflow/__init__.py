"""Reading a provider's refusal, in whatever words it comes."""

from engine.context.overflow.verdict import ErrorKind, Verdict, classify, refuses_tools

__all__ = ["ErrorKind", "Verdict", "classify", "refuses_tools"]
