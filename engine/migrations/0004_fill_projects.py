"""Give stored sessions their project, where their agent's own text names a folder, and empty the search index.

The rules for folders and projects are a frozen copy of release 0.2.0's, so that no later change alters this migration.
"""

import html
import json
import ntpath
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import xxhash
import zstandard
from django.db import migrations

OWNER = "owner"
MAX_CHARS = 500  # PostgreSQL indexes no more than 2,700 bytes
OPENING_EVENTS = 50  # an agent describes its environment within so many

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_NO_PROJECT = re.compile(
    r"[.~/]?|/root|/var/root|(?:/var|/usr)?/home(?:/[^/]+)?|(?:[A-Z]:|/mnt/[a-z]|/[a-z])?/Users(?:/[^/]+)?|[A-Z]:/?"
)
_AGENTS_WORKTREE = re.compile(r"/\.(?:\w+/)?worktrees/.+")  # one that is kept inside its repository


def fill(apps: Any, _: object) -> None:
    sessions, prompts = apps.get_model("engine", "Session").objects, apps.get_model("engine", "Prompt").objects
    for session in sessions.filter(project="").order_by("id"):  # so a parent comes before its sub-agents
        system = prompts.filter(
            user_id=session.user_id, hash__in=session.readings.order_by("id").values("system_hash")[:1]
        )
        opening = session.events.filter(seq__lte=OPENING_EVENTS, kind="text", role__in=("system", "user"))
        own = opening.exclude(role="user", tag="").order_by("seq")
        bodies = [*system.values_list("body", flat=True), *own.values_list("body", flat=True)]
        if folder := stated_folder(session.agent, map(unpack, bodies)):
            project = project_of(folder, is_owners=session.user.username == OWNER)
        else:
            parent = sessions.filter(user_id=session.user_id, name=session.parent_name).first()
            project = parent.project if parent else ""
        sessions.filter(pk=session.pk).update(project=project)


def unpack(body: bytes | memoryview) -> str:
    return zstandard.ZstdDecompressor().decompress(body).decode(errors="surrogatepass") if body else ""


def _unescaped(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    return quoted.strip('"')


_PATH = r"((?:/|[A-Za-z]:[\\/]|\\\\)[^\r\n]*?)"

# By agent: the patterns that find the folder, best first, each with what undoes its quoting.
_STATEMENTS: dict[str, list[tuple[str, Callable[[str], str]]]] = {
    "opencode": [
        (rf"<env>\s*Working directory: .*\s*Workspace root folder: (?!/\s*$){_PATH}\s*$", str),
        (rf"<env>\s*Working directory: {_PATH}\s*$", str),
    ],
    "claude": [
        (rf"^[ -]*Primary working directory: {_PATH}\s*$", str),
        (rf"<env>\s*Working directory: {_PATH}\s*$", str),
    ],
    "codex": [(rf"<environment_context>(?s:.{{0,500}}?)<cwd>{_PATH}</cwd>", html.unescape)],
    "dsh": [
        (r'(?:^Current working directory|under the session workspace): ("(?:[^"\\\n]|\\.)+")', _unescaped),
        (rf"^Your working directory is {_PATH}\.\s*$", str),
    ],
    "pi": [(rf"(?s:.*)^Current working directory: {_PATH}\s*$", str)],  # the last, since AGENTS.md comes before it
    "cline": [(rf"^Current (?:Working|Workspace) Directory: {_PATH}\s*$", str)],
}
_ANCHORED = "(?s:.*)"


def stated_folder(agent: str, texts: Iterable[str]) -> str:
    """Find the folder that an agent says it works in, or "". An unknown agent may say it as any known one does.

    Pass only the agent's own texts: what a person pasted or a tool returned may describe another folder.
    """
    texts = list(texts)
    for pattern, unquoted in _STATEMENTS.get(agent) or [each for known in _STATEMENTS.values() for each in known]:
        find = re.match if pattern.startswith(_ANCHORED) else re.search
        for text in texts:
            if found := find(pattern, text, re.MULTILINE):
                return unquoted(found[1])
    return ""


def project_of(folder: str, *, is_owners: bool) -> str:
    """Name the project that a user's folder belongs to. A home folder and the root are none, which is "".

    Only the owner's folders are looked up on this machine's disk. Another user's are elsewhere, and the answer would
    tell them what is here.
    """
    if _NO_PROJECT.fullmatch(folder := _normalised(folder)):
        return ""
    if is_owners:
        with suppress(OSError, RuntimeError, ValueError):
            if (path := Path(folder)).is_absolute() and path.is_dir():
                root = repository_root(path.resolve())
                return "" if _is_home(root) else project_name(str(root))
    return project_name(_AGENTS_WORKTREE.sub("", folder))


def project_name(folder: str) -> str:
    """Spell a project's root as it is stored, with no look at the disk. Overlong paths stay distinct."""
    name = _normalised(folder)
    if _NO_PROJECT.fullmatch(name):
        return ""
    digest = xxhash.xxh3_64_intdigest(b"%d:%b" % (len(name.encode()), name.encode())) >> 1 or 1
    return name if len(name) <= MAX_CHARS else f"{name[: MAX_CHARS - 17]}~{digest:x}"


def repository_root(folder: Path) -> Path:
    """Find the root of the git repository that holds a folder, else the folder. Worktrees share their main one's."""
    # A repository of dotfiles in the home folder does not make one project of everything below it.
    for root in takewhile(lambda root: not _is_home(root), (folder, *folder.parents)):
        if (git := root / ".git").is_dir():
            return root
        if git.is_file():
            linked = (root / git.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
            if linked.parent.name != "worktrees":
                return root
            shared = linked.parents[1]
            return shared.parent if shared.name.startswith(".") else shared  # the latter is a bare repository
    return folder


def _normalised(folder: str) -> str:
    folder = folder.encode(errors="replace").decode().replace("\0", "").strip()
    if _WINDOWS.match(folder):
        return folder[0].upper().replace("\\", "/") + ntpath.normpath(folder)[1:].replace("\\", "/")
    return posixpath.normpath(re.sub("^/+", "/", folder))


def _is_home(folder: Path) -> bool:
    return folder == Path.home().resolve() or not project_name(str(folder))


class Migration(migrations.Migration):
    dependencies = [("engine", "0003_projects_costs_and_mends")]
    operations = [
        migrations.RunPython(fill, migrations.RunPython.noop),
        # The search index has a new layout. The server builds it again from the events.
        migrations.RunSQL(
            [f"DELETE FROM engine_index{table}" for table in ("shard", "segment", "mark")], migrations.RunSQL.noop
        ),
    ]
