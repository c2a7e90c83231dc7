"""The fixed phrases in opencode's tool results, and around what it passes on in the user's voice."""

from engine.context.wordings import TYPED, Meaning, Wording, Wordings

_REFUSED = "(?:Error: )?The user rejected permission to use this specific tool call"
_REASON = rf"{_REFUSED} with the following feedback: (?P<words>.+)"

WORDINGS = Wordings(
    Wording(Meaning.USERS_WORDS, _REASON, ("edit", "write", "apply_patch")),
    Wording(
        Meaning.USERS_WORDS,
        r"\s*<system-reminder>\s*The user sent the following message:\n(?P<words>.+?)\s*"
        r"(?:Please address this message[^\n]*\s*)?</system-reminder>\s*\Z",
        (TYPED,),
    ),
    Wording(Meaning.HEARSAY, _REASON),
    Wording(Meaning.ANSWER, "", ("question",)),
    Wording(Meaning.STOPPED, rf"{_REFUSED}|\[?Tool execution (?:aborted|was interrupted)"),
    Wording(Meaning.STOPPED, r"\nUser aborted the command\n</\w*metadata>\Z", ("bash",), tail=60),
    Wording(Meaning.JOB, r'<task id="(?P<id>[^"]+)" state="running">', ("task",)),
    Wording(Meaning.REPORT, r'<task id="[^"]+" state="\w+">\n.*</task>\Z', (TYPED,)),
    Wording(Meaning.INSTRUCTIONS, r'<skill_content name="(?P<name>[^"\n]{1,300})"', ("skill",)),
    # The tool numbers a file's lines, so none of them can start so.
    Wording(
        Meaning.INSTRUCTIONS, r"\n<system-reminder>\nInstructions from: (?P<name>[^\n]{1,300})", ("read",), tail=60_000
    ),
)
