"""The fixed phrases in Claude Code's tool results, and around what it passes on in the user's voice."""

from engine.context.wordings import TYPED, Meaning, Wording, Wordings

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "ExitPlanMode")  # they return no outside text
_REFUSED = r"(?:The user doesn't want to (?:proceed|take this action)|Permission for this tool use was denied)"
_REASON = (
    _REFUSED + r"[^\n]{0,300}the user said:\n(?P<words>.+?)(?:\n\n(?:Note: The user's next|<system-reminder>).*)?\Z"
)
_INTERRUPTED = r"\[Request interrupted by user[^\]\n]*\]"
_NOTIFICATION = r"<task-notification>.*?</task-notification>(?:\s*(?:Read the output|Full transcript)[^\n]*)?"
_STEER = (
    r"The user sent a new message[^\n]*\n(?P<words>.+?)"
    r"(?:\n\n(?:IMPORTANT: After completing|This is how Claude Code surfaces)[^\n]*)?\s*(?:</system-reminder>\s*)?\Z"
)

WORDINGS = Wordings(
    Wording(Meaning.USERS_WORDS, _REASON, _EDITORS),
    Wording(Meaning.USERS_WORDS, _REASON, ("Bash", "Read", "Grep", "Glob", "Task", "Agent"), flagged=True),
    Wording(Meaning.USERS_WORDS, rf"\s*(?:<system-reminder>\s*)?{_STEER}", (TYPED,)),
    Wording(Meaning.USERS_WORDS, rf"(?:(?:{_INTERRUPTED}|{_NOTIFICATION})\s*)++(?P<words>.*)", (TYPED,)),
    Wording(Meaning.HEARSAY, _REASON),
    Wording(Meaning.HEARSAY, rf"<system-reminder>\n{_STEER}", tail=4000),
    Wording(Meaning.ANSWER, "", ("AskUserQuestion",)),
    Wording(
        Meaning.APPROVAL,
        r"User has approved (?:your|the) plan(?:.{0,1000}?\n## Approved Plan[^\n]*\n(?P<words>.+))?",
        ("ExitPlanMode",),
    ),
    Wording(Meaning.STOPPED, rf"{_REFUSED}|(?:Exit code \d+\n)?{_INTERRUPTED}"),
    Wording(Meaning.EXIT, r"Exit code (?P<status>\d+)\b", ("Bash",), flagged=True),
    Wording(Meaning.FRAME, r"Exit code \d+\n", ("Bash",), flagged=True),
    Wording(Meaning.FRAME, r"\n<system-reminder>\n.*</system-reminder>\s*\Z", tail=4000),
    Wording(Meaning.FRAME, r"\n<usage>.*</usage>\s*\Z", ("Task", "Agent"), tail=300),
    Wording(Meaning.JOB, r"Command [^\n]{0,100}?background[^\n]{0,30}?ID: (?P<id>[\w-]+)", ("Bash",)),
    Wording(Meaning.JOB, r"Async agent launched.{0,600}?agentId: (?P<id>[\w-]+)", ("Task", "Agent")),
    Wording(
        Meaning.REPORT,
        r"\s*(?:<system-reminder>\s*)?(?:(?:Another Claude session|A peer session|[^\n]{1,80} plugin) sent a message"
        r"[^\n]{0,40}:\n|<(?:agent|teammate)-message |(?:\[SYSTEM NOTIFICATION.{0,1000}?)?"
        rf"(?:{_NOTIFICATION}\s*)++(?:</system-reminder>\s*)?\Z)",
        (TYPED,),
    ),
    Wording(Meaning.INSTRUCTIONS, r"Base directory for this skill: (?P<name>[^\n]{1,300})", (TYPED,)),
    # Read numbers a file's lines, so none of them can start so.
    Wording(
        Meaning.INSTRUCTIONS, r"\n<system-reminder>\nContents of (?P<name>[^\n]{1,300}?):?\n", ("Read",), tail=60_000
    ),
)
