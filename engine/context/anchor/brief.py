"""What the work is measured against: the plan, specs and other documents, and what sub-agents reported."""

import re
from collections.abc import Iterator
from itertools import islice

from engine.context.anchor.abridging import CHECKBOX, HEADING, as_document, as_reply, without_repeats
from engine.context.anchor.actions import ASSIGNMENT_KEYS, Action
from engine.context.anchor.arguments import Verb, first_of, name_words, readable
from engine.context.anchor.edits import replayed
from engine.context.anchor.files import File
from engine.context.anchor.record import Record
from engine.context.anchor.room import QUOTED, Quotation
from engine.context.anchor.shell import Touch
from engine.context.events import BARE_REPORT, Directive
from engine.context.wordings import Meaning

_MAX_FILES, _MAX_FETCHED, _MAX_REPORTS = 12, 4, 20
_MAX_DOCUMENT = 12_000
_BRIEFING = {"plan", "plans", "spec", "specs", "todo", "tasks", "design", "roadmap", "prd", "rfc", "brief", "skill"}
_NAME = re.compile(r"[A-Za-z][\w.]*-[\w.-]*\w|(?<![\w.-])\d{2,9}\b")  # as an issue or a page has one


class Brief:
    """The brief's quotations. What two of its sources say, or the user has said, is quoted once."""

    def __init__(self, record: Record) -> None:
        self._record = record
        requests = record.conversation.requests
        said = [each.text[:_MAX_DOCUMENT] for each in (*requests[:1], *requests[-30:])]
        self._asked = "\n".join(text[:2000] for text in said)
        self._told = {line.strip() for text in said for line in text.split("\n")}
        self.paths: set[str] = set()  # the files that it quotes
        self.calls: set[int] = set()  # the calls whose results it quotes
        self.quotations = [*self._plan(), *self._files(), *self._fetched(), *self._reports()]

    def _quoted(self, seq: int, title: str, text: str, weight: float, most: int = _MAX_DOCUMENT) -> Iterator[Quotation]:
        if text := without_repeats(text[:100_000], self._told):
            yield Quotation(seq, f"[{seq}] {title}\n", text, weight, 200, most, as_document, QUOTED)

    def _plan(self) -> Iterator[Quotation]:
        """Quote the newest plan that the model put to the user. The approval may hold it, as the user edited it."""
        for action in self._record.past:
            if action.verb is Verb.PLAN and "plan" in name_words(action.tool):
                approval = action.says(Meaning.APPROVAL)
                if text := (approval and approval.groupdict().get("words")) or first_of(action.fields, "plan"):
                    title = "The approved plan:" if approval else "A plan that you proposed:"
                    weight = (0.5 if action.outcome else 4) * self._record.given.freshness(action.call) ** 0.5
                    yield from self._quoted(action.seq, title, text, weight)
                    return

    def _files(self) -> Iterator[Quotation]:
        """Quote the text files that the work follows: those that the user named, plans by their name, checklists."""
        documents = (file for file in self._record.files if file.is_document and file.touch is not Touch.REMOVED)
        for file in islice(documents, _MAX_FILES):
            seq, text = _pieced_together(file)
            is_named = file.name in self._asked or name_words("/".join(file.path.split("/")[-2:])) & _BRIEFING
            if text and (is_named or any(map(CHECKBOX.match, text.split("\n")))):
                self.paths.add(file.path)
                edited = f", pieced together with your edits up to [{file.event.seq}]" if file.event.seq > seq else ""
                freshness = self._record.given.freshness(file.event)
                weight = freshness * (2 if is_named else 1) * (2 if file.touch is Touch.CHANGED else 1)
                most = int(_MAX_DOCUMENT * freshness ** (0.5 if is_named else 3)) + 500
                yield from self._quoted(seq, f"{self._record.path(file.path)}{edited}:", text, weight, most)

    def _fetched(self) -> Iterator[Quotation]:
        """Quote documents that a call fetched by a name: those that the user named, and the newest."""
        names, seen = set(_NAME.findall(self._asked)), set[str]()
        for action in self._record.past:
            if action.files or action.verb not in (Verb.RUN, Verb.READ) or action.outcome:
                continue
            asked = action.script if action.commands else "" if action.script else action.call.block.text
            about = {name for name in _NAME.findall(asked[:300]) if name in action.output[:400]} - seen
            if about and (about & names or len(seen) < _MAX_FETCHED) and _is_document(action.output):
                weight = self._record.given.freshness(action.call) ** 0.5 * (
                    2 if about & names else 3 / (1 + len(seen)) ** 2
                )
                seen |= about
                self.calls.add(action.seq)
                yield from self._quoted(
                    action.seq, self._record.describe(action), action.output, weight, int(3000 * weight)
                )

    def _reports(self) -> Iterator[Quotation]:
        record = self._record
        delegations = (each for each in record.past if each.verb is Verb.DELEGATE and not each.job)
        for action in islice(delegations, _MAX_REPORTS):
            self.calls.add(action.seq)
            outcome = f" ({action.outcome})" if action.outcome else ""
            title = f"{record.quote.line(action.tool, 60)} “{record.quote.line(assignment(action), 120)}”{outcome}"
            yield _report(action.seq, title, action.output, record.given.freshness(action.call))
        reports = (each for each in record.conversation.directives if each.topic in (Directive.REPORT, BARE_REPORT))
        for each in list(filter(record.given.leaves, reports))[-_MAX_REPORTS:]:
            title = "A message from another agent or a background job:"
            yield _report(each.seq, title, readable(each.block.text), record.given.freshness(each))


def assignment(action: Action) -> str:
    """Return what a sub-agent was asked to do."""
    fields = action.fields
    return ": ".join(filter(None, (first_of(fields, "description"), first_of(fields, *ASSIGNMENT_KEYS))))


def _report(seq: int, title: str, text: str, freshness: float) -> Quotation:
    most = int(500 + 7500 * freshness**3)
    return Quotation(seq, f"[{seq}] {title}\n", text, 2 * freshness**3, 200, most, as_reply, QUOTED)


def _pieced_together(file: File) -> tuple[int, str]:
    """Rebuild a file from its last whole text and the edits since. Also return the seq of that text's call."""
    edits = list(file.edits())[::-1]
    reads = [action for action, touch in file.touches if touch is Touch.READ and len(action.files) == 1]
    if edits and edits[0][1].whole:
        seq, text = edits[0][0].seq, edits[0][1].new
    elif reads:
        read = max(reads, key=lambda action: len(action.output))
        seq, text = read.seq, read.output[:100_000]
    else:
        return 0, ""
    return seq, replayed(text, (edit for call, edit in edits if call.seq > seq))


def _is_document(output: str) -> bool:
    """Whether an output is mostly headings, items and sentences."""
    lines = [line.strip() for line in output[:4000].split("\n") if line.strip()]
    written = (line for line in lines if HEADING.match(line) or line[:2] in ("- ", "* ") or line.count(" ") > 7)
    return len(lines) > 3 and any(map(HEADING.match, lines)) and sum(map(len, written)) > sum(map(len, lines)) / 2
