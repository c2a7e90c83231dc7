"""An anchor's input, read once for all of its parts."""

from engine.context.anchor.actions import Action, read_actions
from engine.context.anchor.conversation import Conversation
from engine.context.anchor.files import common_root, touched_files
from engine.context.anchor.input import AnchorInput
from engine.context.anchor.quoting import Quoter
from engine.context.anchor.verbs import Verb

ROOT = "<root>"
_MIN_CHARS_FOR_ROOT = 3000  # a smaller anchor names too few paths to abbreviate them


class Record:
    """What was said and done. Only what precedes the cut is quoted; the tail tells how that turned out."""

    def __init__(self, given: AnchorInput) -> None:
        self.given = given
        self.quote = Quoter()
        self.conversation = Conversation(given.path)
        self.actions = read_actions(self.conversation, given.cut)  # newest first
        self.past = [action for action in self.actions if action.call.seq < given.cut]
        self.files = touched_files(self.past)
        self.root = common_root(self.files) if given.max_chars >= _MIN_CHARS_FOR_ROOT else ""

    def line(self, text: str, limit: int) -> str:
        """Quote a path or a command, with the common folder abbreviated."""
        return self.quote.line(self.shortened(text), limit)

    def shortened(self, text: str) -> str:
        return text.replace(f"{self.root}/", f"{ROOT}/") if self.root else text

    def describe(self, action: Action, limit: int = 160) -> str:
        """Name a call in a few words."""
        what = self.line(action.intent.subject, limit)
        if action.intent.verb is Verb.RUN:
            return f"`{what}`"
        return f"{self.quote.line(action.call.block.name, 60)} {what}".strip()
