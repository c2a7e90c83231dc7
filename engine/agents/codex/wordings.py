"""The fixed phrases in Codex's tool results, and around what it passes on in the user's voice."""

from engine.context.wordings import TYPED, Meaning, Wording, Wordings

_HEAD = r"(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines|Process|Script)[^\n]{0,80}\n)"

WORDINGS = Wordings(
    Wording(
        Meaning.USERS_WORDS,
        r"\s*# (?:Context from my IDE|Files mentioned by).*?\n## My request[^\n]*\n(?P<words>.+)",
        (TYPED,),
    ),
    Wording(Meaning.ANSWER, "", ("request_user_input",)),
    Wording(Meaning.STOPPED, rf"{_HEAD}?aborted(?: by user|\Z)|[^\n]{{0,200}}(?:command|patch) rejected by user"),
    Wording(
        Meaning.EXIT, rf"{_HEAD}{{0,3}}?(?:Exit code:|Process exited with code) (?P<status>-?\d+)\n{_HEAD}*Output:"
    ),
    Wording(Meaning.EXIT, r'"metadata": ?\{"exit_code": ?(?P<status>-?\d+),[^{}]*\}\}\Z', tail=100),
    Wording(Meaning.FRAME, rf"(?![^\n]*Script (?:running|failed))(?!{_HEAD}*Process running){_HEAD}{{1,6}}Output:\n?"),
    Wording(
        Meaning.JOB,
        rf"{_HEAD}{{0,3}}?(?:Process running with session|Script running with cell) ID (?P<id>\w+)",
        ("exec_command", "exec"),
    ),
    Wording(Meaning.JOB, r'\{"(?:agent_id|task_name)": ?"(?P<id>[^"]+)"', ("spawn_agent",)),
    Wording(Meaning.REPORT, r"\s*<subagent_notification>.*</subagent_notification>\s*\Z", (TYPED,)),
    Wording(Meaning.INSTRUCTIONS, r"\s*<skill>\s*<name>(?P<name>[^<\n]{1,300})</name>.*</skill>\s*\Z", (TYPED,)),
)
