"""The fixed phrases in pi's tool results, and around a skill that the user calls."""

from engine.context.wordings import TYPED, Meaning, Wording, Wordings

_SKILL = r'<skill name="(?P<name>[^"\n]{1,300})" location="[^"\n]+">\n'

WORDINGS = Wordings(
    Wording(Meaning.USERS_WORDS, rf"{_SKILL}.*?\n</skill>\s*(?P<words>.*)", (TYPED,)),
    Wording(Meaning.STOPPED, r"(?:\A|\n)(?:Command|Operation) aborted\Z", tail=30),
    Wording(Meaning.EXIT, r"\nCommand exited with code (?P<status>\d+)\Z", ("bash",), tail=40),
    Wording(Meaning.INSTRUCTIONS, _SKILL, (TYPED,)),
)
