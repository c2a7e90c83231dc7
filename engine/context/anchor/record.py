"""An anchor's input, read once for all of its parts."""

from engine.context.anchor.actions import Action, read_actions
from engine.context.anchor.conversation import Conversation
from engine.context.anchor.files import common_root, touched_files
from engine.context.anchor.input import AnchorInput
from engine.context.anchor.quoting import Quoter
from engine.context.redaction import secrets_in

ROOT = "<root>"
_MIN_CHARS_FOR_ROOT = 3000  # a smaller anchor names too few paths to abbreviate them
_MAX_ANSWER = 500  # characters of a message in which the user may hand a secret over


class Record:
    """What was said and done. Only what precedes the cut is quoted; the tail tells what has been superseded."""

    def __init__(self, given: AnchorInput) -> None:
        self.given = given
        self.conversation = Conversation(given.path, given.wordings)
        self.quote = Quoter(_secrets(self.conversation))
        self.actions = read_actions(self.conversation, given.cut, given.wordings)  # newest first
        self.past = [action for action in self.actions if action.seq < given.cut]
        self.files = touched_files(self.past)
        self.root = common_root(self.files) if given.max_chars >= _MIN_CHARS_FOR_ROOT else ""

    def shortened(self, text: str) -> str:
        """Abbreviate the common folder. That is never done to a command, which the model may run again."""
        return text.replace(f"{self.root}/", f"{ROOT}/") if self.root else text

    def path(self, path: str) -> str:
        return self.quote.line(self.shortened(path), 200)

    def describe(self, action: Action, limit: int = 240) -> str:
        """Name a call, a command as it was typed, with any bad end that the agent states."""
        outcome = f" ({action.outcome})" if action.outcome else ""
        if action.typed:
            folder = f" in {self.path(f'{action.folder}/')}" if action.folder and limit > 100 else ""
            return f"`{self.quote.command(action.typed, limit)}`{folder}{outcome}"
        subject = self.quote.line(self.shortened(action.subject[:2000]), min(limit, 160))
        return f"{self.quote.line(action.tool, 60)} {subject}".strip() + outcome


def _secrets(conversation: Conversation) -> set[str]:
    """Collect the passwords and keys that the user handed over, since later commands use them without a label."""
    replies, found, n = conversation.replies, set[str](), 0
    for said in conversation.requests:
        while n < len(replies) and replies[n].event.seq < said.event.seq:
            n += 1
        if len(said.text) < _MAX_ANSWER:
            question = said.call.block.text if said.call else replies[n - 1].text if n else ""
            found.update(secrets_in(said.text, question[-_MAX_ANSWER:]))
    return found
