"""What the agent's tool calls did, whatever the agent calls its tools."""

import json
import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

import msgspec
from msgspec import Struct

from engine.context.anchor import shell
from engine.context.anchor.failures import command_failed, tool_failed
from engine.context.anchor.shell import Command, Touch
from engine.context.events import Event, Kind

# Going back, past this many different calls only edits are read, and past twice as many none:
# nothing else that old would find room in a digest.
_HORIZON = 250
_MAX_DEPTH = 6
_MAX_ITEMS = 200
_CONTENT_KEYS = frozenset(("content", "file_text"))  # JSON here is a file being written
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PATH_KEY = re.compile(r"(?i)(?:path|file|file_?name|destination)s?$")
_LEADING_PATH = re.compile(
    r"""\{(?:"replace_all": ?\w+, ?)?"(?:file_?)?[pP]ath": ?"([^"\\]{1,300})", ?"(?:old|edits)"""
)
_COMMAND_KEYS = frozenset(("command", "commands", "cmd", "script"))
_FOLDER_KEYS = frozenset(("workdir", "cwd"))
_SUBJECT_KEYS = ("pattern", "query", "url", "description")
_PATCHED = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): ([^\n\\\"`]{1,300})|\n\+\+\+ b/(\S{1,300})")
_SCRIPTED = re.compile(r"""\b(?:cmd|command)"?: ?(["'`])((?:\\.|(?!\1)[^\\])*)""", re.S)


class Verb(Enum):
    PLAN = "plan"
    CHANGE = "change"
    SEARCH = "search"
    READ = "read"
    RUN = "run"
    OTHER = "other"


_SHOWING = (Verb.READ, Verb.SEARCH, Verb.RUN)  # a script without deeds only looks

# The first row that holds a word of a tool's name gives its verb.
_VERBS = {
    Verb.PLAN: {"todo", "todos", "todowrite", "todoread", "plan"},
    Verb.CHANGE: {"edit", "editor", "multiedit", "write", "create", "patch", "replace", "insert", "append", "save"}
    | {"update", "delete", "remove", "move", "rename"},
    Verb.SEARCH: {"grep", "glob", "find", "search", "ls", "list"},
    Verb.READ: {"read", "view", "cat", "open", "get", "fetch", "webfetch"},
}


Goal = tuple[str, ...]  # what two attempts at the same thing have in common


class Intent(Struct, frozen=True, gc=False):
    """What a call asks for."""

    verb: Verb
    subject: str  # what it is about, in the caller's words
    texts: list[str]  # every string among its arguments
    files: list[tuple[str, Touch]]
    commands: list[Command]  # those of a shell script that do more than look
    goals: tuple[Goal, ...]


class Action(Struct, frozen=True, gc=False):
    call: Event
    result: Event | None
    intent: Intent
    failed: bool


def read_actions(path: Sequence[Event]) -> list[Action]:
    """The agent's calls with their results, newest first."""
    actions = []
    results: dict[str, Event] = {}
    intents: dict[tuple[str, str], Intent] = {}
    call_kind, result_kind = Kind.CALL, Kind.RESULT
    for event in reversed(path):
        block = event.block
        if block.kind is result_kind:
            results[block.call_id] = event
        elif block.kind is call_kind and not event.tag:
            result, key = results.pop(block.call_id, None), (block.name, block.text)
            if len(intents) >= 2 * _HORIZON:
                break
            if intent := intents.get(key) or (_intent(*key) if len(intents) < _HORIZON else _old_edit(*key)):
                intents[key] = intent
                actions.append(Action(event, result, intent, result is not None and _failed(intent, result)))
    return actions


def _failed(intent: Intent, result: Event) -> bool:
    if intent.commands:
        return result.block.failed or command_failed(result.block.text)
    marked = result.block.failed and intent.verb is not Verb.RUN  # grep and diff exit with 1 to give an answer
    return marked or tool_failed(result.block.text, shows_content=intent.verb in _SHOWING)


@lru_cache(maxsize=256)
def _verb(tool: str) -> Verb:
    words = {word.lower() for word in _WORD.findall(tool)}
    return next((verb for verb, names in _VERBS.items() if words & names), Verb.OTHER)


def _intent(tool: str, arguments: str) -> Intent:
    verb, fields = _verb(tool), _fields(arguments)
    texts = [text for _, text in fields]
    paths = [text for key, text in fields if _is_path_key(key) and 0 < len(text) < 300 and "\n" not in text]
    patched = [] if paths else _patched("\n".join(texts))
    if verb is Verb.OTHER and (script := _script(fields)):
        commands = shell.parse(script)
        files = patched + [file for command in commands for file in shell.touched(command)]
        deeds = [command for command in commands if not command.only_looks]
        main = [command for command in deeds if not command.piped and command.words[:2] != ("git", "add")] or deeds
        subject = " && ".join(" ".join(command.words) for command in main) or script
        return Intent(Verb.RUN, subject, texts, files, deeds, tuple(command.gist for command in main) or ((script,),))
    if patched:
        return Intent(Verb.CHANGE, patched[0][0], texts, patched, [], tuple(("change", path) for path, _ in patched))
    if verb is Verb.CHANGE and ("command", "view") in fields:  # one editor tool may both read and write
        verb = Verb.READ
    if verb is Verb.CHANGE and not paths:
        verb = Verb.OTHER
    removes = verb is Verb.CHANGE and ("delete" in tool.lower() or "remove" in tool.lower())
    touch = Touch.REMOVED if removes else Touch.CHANGED if verb is Verb.CHANGE else Touch.READ
    named = dict(fields)
    subjects = [named[key] for key in _SUBJECT_KEYS if key in named and verb is not Verb.CHANGE] or paths or texts
    files = [] if verb is Verb.SEARCH else [(path, touch) for path in paths]
    subject = subjects[0] if subjects else ""
    return Intent(verb, subject, texts, files, [], (("change" if verb is Verb.CHANGE else tool, subject),))


def _old_edit(tool: str, arguments: str) -> Intent | None:
    """An edit, of which only the file's name is still wanted. It mostly comes first, which saves decoding the rest."""
    if _verb(tool) is not Verb.CHANGE:
        return None
    if found := _LEADING_PATH.match(arguments):
        return Intent(Verb.CHANGE, found[1], [], [(found[1], Touch.CHANGED)], [], (("change", found[1]),))
    return _intent(tool, arguments)


@lru_cache(maxsize=256)
def _is_path_key(key: str) -> bool:
    return bool(_PATH_KEY.search(key[-40:])) and "profile" not in key.lower()


def _fields(arguments: str) -> list[tuple[str, str]]:
    """The strings of an argument tree, each with its key, looking into JSON text too."""
    fields = []
    waiting: list[tuple[str, object, int]] = [("", arguments.strip(), 0)]
    for key, value, depth in waiting:
        if isinstance(value, str) and value.endswith(("}", "]")) and value[0] in "{[" and key not in _CONTENT_KEYS:
            value = _decoded(value)
        if isinstance(value, str):
            fields.append((key, value))
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            waiting += [(name, item, depth + 1) for name, item in value.items()]
        elif isinstance(value, list) and depth < _MAX_DEPTH:
            waiting += [(key, item, depth + 1) for item in value[:_MAX_ITEMS]]
    return fields


def _decoded(text: str) -> object:
    # msgspec is several times faster, but refuses the lone surrogates that JavaScript agents send.
    for decode in (msgspec.json.decode, json.loads):
        try:
            return decode(text)
        except (ValueError, RecursionError):
            continue
    return text


def _script(fields: list[tuple[str, str]]) -> str:
    """The shell script in a call: a string, a list of words, or the commands that a piece of JavaScript runs."""
    parts = [text for key, text in fields if key in _COMMAND_KEYS]
    if len(parts) > 2 and parts[1] in ("-c", "-lc", "-Command"):
        parts = parts[2:]
    script = ("\n" if any(key == "commands" for key, _ in fields) else " ").join(parts)
    if not parts and len(fields) == 1 and fields[0][0] in ("", "input", "code"):
        found = (match[2] for match in _SCRIPTED.finditer(fields[0][1][:20_000]))
        script = "\n".join(found).replace("\\n", "\n").replace('\\"', '"')
    folder = next((text for key, text in fields if key in _FOLDER_KEYS), "")
    return f'cd "{folder}" && {script}' if script and folder else script


def _patched(text: str) -> list[tuple[str, Touch]]:
    if "*** " not in text and "+++ b/" not in text:
        return []
    return [
        ((path or diffed).strip(), Touch.REMOVED if change == "Delete File" else Touch.CHANGED)
        for change, path, diffed in _PATCHED.findall(text)
    ]
