"""The fixed phrases in dsh's tool results, and in its notices about jobs and sub-agents."""

from engine.context.wordings import TYPED, Meaning, Wording, Wordings

WORDINGS = Wordings(
    Wording(
        Meaning.USERS_WORDS,
        r"(?:Error: )?The user chose to keep planning; their feedback: (?P<words>.+)",
        ("exit_plan_mode",),
    ),
    Wording(Meaning.ANSWER, "", ("ask_user_question",)),
    Wording(Meaning.APPROVAL, "Plan approved", ("exit_plan_mode",)),
    Wording(Meaning.STOPPED, r"(?:Error: )?(?:the user rejected tool |The user (?:chose to keep|dismissed the) plan)"),
    Wording(Meaning.EXIT, r"\n\[exit code: (?P<status>-?\d+)\]\Z", tail=30),
    Wording(Meaning.JOB, r"started (?:background job|subagent) (?P<id>\S+)"),
    Wording(Meaning.REPORT, r"Background subagent [\da-f-]{36} |background job \S+ \([^\n]*\) finished", (TYPED,)),
    Wording(Meaning.INSTRUCTIONS, r'<skill_content name="(?P<name>[^"\n]{1,300})"', ("skill",)),
)
