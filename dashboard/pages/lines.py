"""What the conversation shows of one event."""

from collections.abc import Mapping

from msgspec import Struct

from dashboard.pages.calls import Argument, arguments_of
from dashboard.pages.conversation import Conversation, Fold, Row, is_blank
from dashboard.pages.markup import markdown, plain, words_of
from dashboard.pages.words import speaker
from engine.context.events import Event, Kind, Role, Tag
from engine.wire.codec import object_in
from engine.wire.media import images_in

OUTPUT_CHARS = 4000  # of a folded text; a link leads to the rest
SPOKEN_CHARS = 40_000  # of a request, an answer, or the event that a link points to
CALL_CHARS = 200_000  # arguments can be laid out only while their JSON is whole
GIST_CHARS = 160
FOLD_ROWS = 12
SPOKEN_TAGS = (Tag.PLAIN, Tag.ASIDE, Tag.COMMAND)


class Wanted(Struct, frozen=True):
    """The event that a link points to, a place in its text, and the words to highlight."""

    seq: int = 0
    offset: int = 0
    query: str = ""


class Body(Struct, frozen=True):
    event: Event
    text: str  # HTML, if it is `rendered`
    rendered: bool
    arguments: list[Argument]
    images: range
    partial: bool
    states: str  # CSS classes
    query: str
    marks_before: int  # highlighted words that come before the passage which was found


class Line(Struct, frozen=True):
    body: Body
    results: list[Body]
    who: str
    voice: str  # request, answer, ours or step
    folded: bool
    preview: str
    wanted: bool
    failed: bool
    tokens: int  # as the provider counts


class Folded(Struct, frozen=True):
    kind: str
    seq: int
    preview: str
    events: int
    lines: list[Line]
    wanted: bool


def preview(text: str, kind: str = Kind.TEXT) -> str:
    """Say on one line how a text begins. Of a call, that is its arguments without their names."""
    if kind == Kind.CALL and (arguments := object_in(text)):
        texts = [value for value in arguments.values() if isinstance(value, str)]
        text = " ".join([value for value in texts if "\n" not in value] or texts) or text
    words = " ".join(plain(text[: 4 * GIST_CHARS]).split())
    return words if len(words) <= GIST_CHARS else f"{words[:GIST_CHARS]}…"


class Presenter(Struct, frozen=True):
    seen: Mapping[int, bool]  # as `contents.Contents` has it
    scale: float
    wanted: Wanted

    def line(self, row: Row) -> Line:
        event, block = row.event, row.event.block
        spoken = block.kind in (Kind.TEXT, Kind.IMAGE) and event.tag in SPOKEN_TAGS and block.role is not Role.SYSTEM
        if event.is_ours or event.tag is Tag.COMMAND:
            voice = "ours"
        else:
            voice = "step" if not spoken else "request" if block.role is Role.USER else "answer"
        return Line(
            body=self._body(event, SPOKEN_CHARS if spoken else OUTPUT_CHARS),
            results=[self._body(result, OUTPUT_CHARS) for result in row.results],
            who=speaker(block.role, block.kind, "" if event.tag is Tag.ASIDE else event.tag),
            voice=voice,
            folded=not spoken,
            preview="" if spoken else preview(block.text, block.kind),
            wanted=any(each.seq == self.wanted.seq for each in (event, *row.results)),
            failed=any(each.block.failed for each in (event, *row.results)),
            tokens=round(self.scale * sum(each.tokens for each in (event, *row.results[:1]))),
        )

    def folded(self, fold: Fold) -> Folded:
        """Show the start of a branch, which has a page of its own, or else all that a fold holds."""
        is_branch = fold.events[0].tag is not Tag.ASIDE
        rows = Conversation(fold.events, {}).rows[: FOLD_ROWS if is_branch else None]
        said = [event for event in fold.events if not is_blank(event)]
        first = next((event for event in said if event.block.kind is Kind.TEXT), said[0]).block
        lines = [self.line(row) for row in rows]
        wanted = any(line.wanted for line in lines)
        return Folded(fold.kind, fold.events[0].seq, preview(first.text, first.kind), len(fold.events), lines, wanted)

    def _body(self, event: Event, most: int) -> Body:
        block, is_wanted = event.block, event.seq == self.wanted.seq
        offset, query = (self.wanted.offset, self.wanted.query) if is_wanted else (0, "")
        most = CALL_CHARS if block.kind is Kind.CALL else SPOKEN_CHARS if is_wanted else most
        begin = max(0, min(offset - GIST_CHARS, len(block.text) - most))
        text, partial = block.text[begin : begin + most], len(block.text) > most
        is_prose = block.role is Role.ASSISTANT or event.tag is Tag.SUMMARY
        rendered = is_prose and block.kind in (Kind.TEXT, Kind.THOUGHT) and event.tag is not Tag.COMMAND and not begin
        states = {"seen": event.seq in self.seen, "shortened": not self.seen.get(event.seq, True), "wanted": is_wanted}
        return Body(
            event=event,
            text=markdown(text) if rendered else plain(text),
            rendered=rendered,
            arguments=arguments_of(text, whole=bool(query)) if block.kind is Kind.CALL else [],
            images=range(len(images_in(block))),
            partial=partial,
            states=" ".join(name for name, holds in states.items() if holds),
            query=query,
            marks_before=len(words_of(query).findall(block.text[begin:offset])) if query else 0,
        )
