"""What the work is measured against: the plan, tickets and specs, and what sub-agents were asked and reported."""

import re
from collections.abc import Iterator

from msgspec import Struct

from engine.context.anchor.abridging import DONE_ITEM, OPEN_ITEM, as_document, as_reply
from engine.context.anchor.actions import ASSIGNMENT_KEYS, Action
from engine.context.anchor.arguments import first_of, name_words, readable
from engine.context.anchor.files import File
from engine.context.anchor.record import Record
from engine.context.anchor.room import Quotation
from engine.context.anchor.shell import Touch
from engine.context.anchor.tickets import Ticket, read_tickets
from engine.context.anchor.verbs import Verb
from engine.context.events import Directive, Event

_MAX_DOCUMENTS, _MAX_DELEGATIONS = 12, 20
_MIN_REPORT = 400  # a shorter answer that holds an id only says that the sub-agent has started
_BRIEFING = {"plan", "plans", "spec", "specs", "todo", "tasks", "design", "roadmap", "prd", "rfc", "brief", "issue"}
_HANDLE = re.compile(r"""(?i)(?:id|key|name|handle)"?[:=] ?"?([\w:./-]{2,80}\w)""")


class Document(Struct, frozen=True):
    """A plan or a spec, as it stands after the model's edits."""

    title: str  # redacted
    text: str
    event: Event
    path: str = ""

    @property
    def open_items(self) -> list[str]:
        return [line[item.end() :] for line in self.text.split("\n") if (item := OPEN_ITEM.match(line))]


class Delegation(Struct, frozen=True):
    action: Action
    report: Event | None  # none while the sub-agent is at work


class Brief:
    def __init__(self, record: Record) -> None:
        self._record = record
        requests = record.conversation.requests
        self._asked = "\n".join(said.text[:2000] for said in (*requests[:1], *requests[-30:]))
        self.tickets = [t for t in read_tickets(record.actions, self._asked) if record.given.leaves(t.result)]
        files = [file for file in record.files if file.is_document and file.touch is not Touch.REMOVED]
        self.documents = [*self._plan(), *filter(None, map(self._document, files[:_MAX_DOCUMENTS]))]
        delegating = [action for action in record.past if action.intent.verb is Verb.DELEGATE and not action.failed]
        self.delegations = [Delegation(action, self._report(action)) for action in delegating[:_MAX_DELEGATIONS]]

    def quotations(self) -> list[Quotation]:
        current = max((t for t in self.tickets if not t.closed_at), key=lambda t: t.touched_at, default=None)
        return [
            *(self._quote_document(document) for document in self.documents),
            *(self._quote_ticket(ticket, ticket is current) for ticket in self.tickets),
            *filter(None, map(self._quote_report, self.delegations)),
            *self._skills(),
        ]

    def _plan(self) -> Iterator[Document]:
        """Find the newest plan that the model put to the user. The answer may hold it, as the user edited it."""
        for action in self._record.past:
            if action.intent.verb is Verb.PLAN and "plan" in name_words(action.call.block.name):
                proposed = max((text for key, text in action.intent.fields if key == "plan"), key=len, default="")
                edited = len(action.output) > max(len(proposed), _MIN_REPORT) and action.worked
                if action.result and (edited or proposed):
                    title = "The plan that the user turned down" if action.failed else "The approved plan"
                    yield Document(title, *((action.output, action.result) if edited else (proposed, action.call)))
                    return

    def _document(self, file: File) -> Document | None:
        """Rebuild a file from its last whole text and the edits since, if it is one that the work follows."""
        edits = list(file.edits())[::-1]
        reads = [action for action, touch in file.touches if touch is Touch.READ and action.result]
        if edits and edits[0][1].whole:
            event, text = edits[0][0], edits[0][1].new
        elif reads:
            read = max(reads, key=lambda action: len(action.output))
            event, text = read.result or read.call, readable(read.output[:100_000])
        else:
            return None
        for call, edit in edits:
            if call.seq > event.seq:
                text = text.replace(edit.old, edit.new, 1) if edit.old else f"{text}\n{edit.new}"
        has_items = any(OPEN_ITEM.match(line) or DONE_ITEM.match(line) for line in text.split("\n"))
        if not (has_items or file.name in self._asked or name_words("/".join(file.path.split("/")[-2:])) & _BRIEFING):
            return None
        edited = f", with your edits up to [{file.event.seq}]" if file.event.seq > event.seq else ""
        return Document(self._record.line(file.path, 200) + edited, text, event, file.path)

    def _report(self, action: Action) -> Event | None:
        """Find a sub-agent's report: the call's result, or a later text that names the id which that result gave."""
        handles = _HANDLE.findall(action.output[:1000])
        is_started = len(action.output) < _MIN_REPORT or "background" in action.output[:1000]
        if not handles or not is_started:
            return action.result
        results = [later.result for later in self._record.actions if later.result and later.call.seq > action.call.seq]
        cues = [cue for cue in self._record.conversation.cues[-100:] if cue.seq > action.call.seq]
        naming = (event for event in (*results, *cues) if handles[0] in event.block.text[:2000])
        return max(naming, key=lambda event: len(event.block.text), default=None)

    def _quote_document(self, document: Document) -> Quotation:
        seq, is_plan = document.event.seq, not document.path or bool(document.open_items)
        weight = (4 if is_plan else 2) * self._record.given.freshness(document.event) ** 0.5
        return Quotation(seq, f"[{seq}] {document.title}:\n", document.text, weight, 200, 12_000, as_document, "> ")

    def _quote_ticket(self, ticket: Ticket, is_current: bool) -> Quotation:
        record, seq = self._record, ticket.result.seq
        source = record.quote.line(ticket.id, 60) if ticket.id in ticket.title else record.describe(ticket.action, 100)
        state = f", closed at [{ticket.closed_at}]" if ticket.closed_at else ""
        weight = 0.25 if ticket.closed_at else 4 if is_current else 2 if ticket.id in self._asked else 1
        weight *= record.given.freshness(ticket.result) ** 0.5
        most = 600 if ticket.closed_at else 8000
        return Quotation(seq, f"[{seq}] Ticket {source}{state}:\n", ticket.text, weight, 100, most, as_document, "> ")

    def _quote_report(self, delegation: Delegation) -> Quotation | None:
        record, report = self._record, delegation.report
        if not report or not record.given.leaves(report):
            return None
        lead = f"[{report.seq}] A sub-agent's report on “{record.quote.line(assignment(delegation.action), 160)}”:\n"
        weight = 1.5 * record.given.freshness(report)
        return Quotation(report.seq, lead, readable(report.block.text), weight, 100, 5000, as_reply, "> ")

    def _skills(self) -> Iterator[Quotation]:
        given = self._record.given
        for cue in [cue for cue in self._record.conversation.cues if cue.topic == Directive.SKILL][-3:]:
            if given.leaves(cue):
                lead, weight = f"[{cue.seq}] A skill that was loaded:\n", given.freshness(cue) ** 2 / 2
                yield Quotation(cue.seq, lead, cue.block.text, weight, 200, 1500, as_document, "> ")


def assignment(action: Action) -> str:
    """Return what a sub-agent was asked to do."""
    fields = action.intent.fields
    return ": ".join(filter(None, (first_of(fields, "description"), first_of(fields, *ASSIGNMENT_KEYS))))
