"""Which sessions a call may look into: its own, and its user's others in the same project."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from django.conf import settings

from engine.archive import projects
from engine.archive.crossing import Access, Reader
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context.events import Event
from engine.context.redaction import mask_credentials, secrets_in
from engine.context.reminders import NOTICE_MARK
from engine.tools.base import BadCallError

Scope = Literal["session", "project"]
SHORT_ID_CHARS = 13


class Member(NamedTuple):
    """The columns of a session that recall needs."""

    pk: int
    name: str
    parent_name: str
    agent: str
    head: int
    providers: list[str]


class RecallScope:
    """The one gate between a tool and other sessions. An MCP client has no session of its own."""

    def __init__(
        self, user_id: int, project: str, own: Tree | None = None, at: int = 0, exchanged: Sequence[str] = ()
    ) -> None:
        self.user_id, self.project, self.own, self.at = user_id, project, own, at
        self.own_id = own.session.pk if own else 0
        self.reader = Reader(own.session if own else None)
        self.exchanged = exchanged  # by a caller with no session: its earlier calls to `ctx_notes`, and their results

    @cached_property
    def members(self) -> list[Member]:
        """The caller's session, then those of its project that it may see, the most recently active first."""
        rows = projects.sessions_in(self.user_id, self.project).exclude(pk=self.own_id).order_by("-updated", "-pk")
        others, handed = (
            map(Member._make, rows.values_list(*Member._fields)),
            self.own and self.own.session.continued_from,
        )
        return [
            *self._own,
            *(m for m in others if m.name == handed or self.reader.access(m.providers) is not Access.NONE),
        ]

    def crosses(self, session_id: int) -> bool:
        """Whether what the caller reads of a session goes to another provider."""
        return session_id in self._foreign

    @cached_property
    def _foreign(self) -> set[int]:
        others = (member for member in self.members if member.pk != self.own_id)
        return {member.pk for member in others if self.reader.access(member.providers) is not Access.WHOLE}

    def text_of(self, tree: Tree, event: Event) -> str:
        """Return an event's text as the caller may read it."""
        if tree is self.own or not self.crosses(tree.session.pk):
            return event.block.text
        question = tree.events.get(event.parent)
        return masked(event.block.text, question.block.text if question and event.is_user_message else "")

    def seen_of_notes(self) -> str:
        """Join all that the caller has been shown of notes, or has written to them, before its present call."""
        if not self.own:
            return "\n".join(self.exchanged)
        lineage, windows = self.own.index.lineage(self.at), self.own.windows.values()
        texts = [e.block.text for e in lineage if e.block.is_our_tool or (e.tag and NOTICE_MARK in e.block.text)]
        return "\n".join([*texts, *(window.memory.text for window in windows if window.memory)])

    @cached_property
    def _by_start(self) -> dict[str, list[Member]]:
        groups = defaultdict(list)
        for member in self.members:
            groups[member.name[:SHORT_ID_CHARS]].append(member)
        return groups

    @property
    def _own(self) -> list[Member]:
        if not self.own:
            return []
        session = self.own.session
        return [Member(session.pk, session.name, session.parent_name, session.agent, self.at, session.providers)]

    def searched(self, scope: Scope, session: str) -> list[Member]:
        """List the sessions that a search with these arguments covers. A plain one includes its predecessor."""
        if session:
            return [self.named(session)]
        if scope == "project" or not self.own:
            self.need_project()
            return self.members
        if earlier := self.own.session.continued_from:
            return [member for member in self.members if member.pk == self.own_id or member.name == earlier]
        return self._own

    def need_project(self) -> None:
        if not settings.OPTIONS.memory.projects:
            raise BadCallError("Memory across sessions is switched off, by [memory] projects in config.toml.")
        if not self.project:
            raise BadCallError("There is no project here: the working folder is unknown, a home folder or the root.")

    def named(self, start: str) -> Member:
        """Find a session by its id or a unique start of it. One out of reach reads like one that does not exist."""
        if found := [member for member in self._own if member.name == start]:
            return found[0]
        if len(found := _starting(self.members, start)) == 1:
            return found[0]
        if found:
            raise BadCallError(f"Several sessions start so: {', '.join(map(self.short_id, found[:5]))}.")
        self.need_project()
        raise BadCallError("This project has no such session. op=list scope=project shows those that it has.")

    def short_id(self, member: Member) -> str:
        """Shorten an id to a start that no other session in reach has."""
        alike = self._by_start[member.name[:SHORT_ID_CHARS]]
        starts = (member.name[:chars] for chars in range(SHORT_ID_CHARS, len(member.name)))
        return next((start for start in starts if _starting(alike, start) == [member]), member.name)

    def open(self, session: str) -> tuple[Tree, int]:
        """Return the tree of the named session, or else of the caller's, and the seq at which its path ends."""
        member = self.named(session) if session else None
        if self.own and (not member or member.pk == self.own_id):
            return self.own, self.at
        if not member:
            raise BadCallError("Give the session, as op=search and op=list show it.")
        tree = Tree(Session(pk=member.pk))  # a copy of our own, so that no two sessions wait for each other's lock
        try:
            tree.refresh()
        except Session.DoesNotExist:
            raise BadCallError("That session has just been deleted.") from None
        return tree, tree.session.head


def masked(text: str, question: str = "") -> str:
    """Mask a text's credentials. If it is a person's answer, the question may show that it is one."""
    return mask_credentials(text, secrets_in(text, question) if question else ())


def _starting(members: Sequence[Member], start: str) -> list[Member]:
    """List the sessions that an id may mean. A sub-agent's id may start with its parent's, which then is meant."""
    matching = [member for member in members if member.name.startswith(start)]
    exact = [member for member in matching if member.name == start]
    return exact or [member for member in matching if not member.parent_name] or matching
