"""Where a step stands in its session's tree, and what the model would see from there."""

from collections.abc import Sequence
from functools import partial

from django.db import DatabaseError
from msgspec.structs import replace

from engine.agents.agent import Purpose
from engine.archive import counters, db, incidents, prompts, sessions, traits
from engine.archive.placement import place
from engine.archive.tree import Tree
from engine.context.cut import Snapshot
from engine.context.events import Block, Event, Kind, Label, Tag
from engine.context.message import Message, message_of
from engine.operations import forks, meter
from engine.operations.snapshots import snapshot_at, snapshot_at_head
from engine.step import injection
from engine.step.incoming import Incoming
from engine.wire.prompt import prompt_of
from engine.wire.render import RenderKey, render

MAX_SAVED_LATER = 50


class StepState:
    """Use it only inside the tree's `change`."""

    def __init__(self, incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> None:
        self.incoming, self.tree, self.messages = incoming, tree, messages
        self.is_main = incoming.caller.purpose is not Purpose.SIDE
        self.model = sessions.stored_model(incoming.request.model)
        self.known = traits.known(incoming.upstream, self.model)
        if not tree.events:
            forks.inherit(tree, messages, incoming.agent)
        placed = place(tree, messages, incoming.agent, incoming.agent.uncut(incoming.request))
        own_events_after = tree.own_events_after(placed.seq, replying=False)
        self.place = tree.events[placed.seq]  # where the agent's history ends
        self.asked = placed.marks[-2][1] if messages[-1].is_reply else self.place  # the same, less a prefill
        self.tip = (
            own_events_after[-1] if own_events_after else self.place
        )  # where what Turnleaf added to the history ends
        self.path = placed.path + own_events_after
        if self.is_main:
            self._introduce()
            self.move_head(messages[-1].key, sessions.newest_call(messages))
        self.look()

    def look(self) -> None:
        """Render the live window, and set the meter by it."""
        tree, session, request = self.tree, self.tree.session, self.incoming.request
        self.window = tree.window_at(self.tip.seq)
        self.budget = traits.budget_of(session, self.known.window_tokens)
        self.brought_tools = bool(prompt_of(request).tool_names)
        with_tools = self.brought_tools or (self.window.number > 1 and not self.known.refuses_tools)
        self.outfit = injection.outfit_of(request, with_tools=with_tools)
        key = RenderKey(request.protocol, request.model, self.window, self.outfit.hash, session.thoughts_after)
        self.rendering = tree.rendering = render(self.path, key, tree.events, tree.rendering)
        total, prompt = self.rendering.total, self.outfit.prompt
        self.own_tokens = prompt.system_tokens + prompt.tools_tokens + total.message_tokens + total.result_tokens
        if self.is_main:
            meter.enter(session, self.window)
            session.system_tokens, session.tools_tokens = prompt.system_tokens, prompt.tools_tokens
            session.message_tokens, session.result_tokens = total.message_tokens, total.result_tokens
            session.spare_tokens = self.rendering.spare_tokens
            meter.read(session, self.budget)

    @property
    def used_tokens(self) -> int:
        return self.tree.session.used_tokens if self.is_main else self.budget.scaled(self.own_tokens)

    def snapshot(self, seq: int = 0) -> Snapshot:
        return snapshot_at(self.tree, self.path, seq or self.tip.seq)

    def append(self, block: Block, label: Label, *, key: int = 0, prefix_hash: int = 0) -> Event:
        self.tip = self.tree.add(self.tip.seq, block, label, key=key, prefix_hash=prefix_hash)
        self.path = [*self.path, self.tip]  # a new list, since the last rendering holds the old one
        if self.is_main:
            self.tree.session.head = self.tip.seq
        return self.tip

    def as_resent(self, said: Sequence[Block]) -> Message:
        """A reply as the agent's next request will hold it: in one piece with the prefill that it continues."""
        *earlier, last = self.messages[-2:]
        return message_of([*last.blocks, *said], next(iter(earlier), None)) if last.is_reply else message_of(said, last)

    def move_head(self, key: int, call: int) -> None:
        """To the tip. The key and the call are how a history without an id finds it again."""
        session = self.tree.session
        session.head, session.head_key, session.head_call = self.tip.seq, key, call or session.head_call

    def keep_prompt(self) -> None:
        """Archive the system prompt and the tools as they go upstream, once for each window that they change in."""
        tree, sent = self.tree, (self.window.number, self.outfit.hash)
        if sent not in tree.prompted:
            tree.prompted.add(sent)
            tree.on_save(partial(prompts.keep, tree.session.user_id, self.outfit.prompt))
            tree.on_save(partial(counters.add, {"reminder:briefing": int(bool(self.outfit.tools))}))

    def learn(self, **facts: int) -> None:
        """Remember what an error said about this model."""
        self.known = replace(self.known, **facts)
        try:
            traits.remember(self.incoming.upstream, self.model, **facts)
        except DatabaseError as error:
            incidents.fault("Writing to the archive", error, self.tree.session)

    @property
    def may_save_later(self) -> bool:
        """While the provider thinks, if the request leaves out nothing new (law 1) and no other server can write."""
        count, saved = self.tree.unsaved_events, self.tree.session.last_seq - self.tree.unsaved_events
        news = self.rendering.events[-count:] if 0 < count <= MAX_SAVED_LATER else []
        sent = [e for e in news if e.seq > saved and e.tag is not Tag.COMMAND and e.block.kind is not Kind.THOUGHT]
        return len(sent) == count and db.is_sqlite()

    def save(self) -> None:
        """A step goes on without the database (law 7). What could not be written is tried again later."""
        tree, session = self.tree, self.tree.session
        if not self.is_main and session.window_no != tree.window_at(session.head).number:
            snapshot = snapshot_at_head(tree)  # a side request opened a window of its own, which is not the session's
            meter.measure(session, snapshot, snapshot.window)
        try:
            tree.save()
        except DatabaseError as error:
            incidents.fault("Writing to the archive", error, session)

    def _introduce(self) -> None:
        session, incoming = self.tree.session, self.incoming
        if (session.upstream, session.model) != (incoming.upstream, self.model):
            session.upstream, session.model = incoming.upstream, self.model
            session.scale, session.reported_tokens = 1.0, 0
        session.agent, session.managed = incoming.agent.name or session.agent, True
        session.parent_name = sessions.stored_name(incoming.caller.parent) or session.parent_name
        ours = injection.outfit_of(incoming.request, with_tools=True)
        refused = self.known.refuses_tools and not prompt_of(incoming.request).tool_names
        session.history_tool = "" if refused else ours.name_of(injection.HISTORY)
        session.notes_tool = "" if refused else ours.name_of(injection.NOTES)
        if not session.title:
            session.title = sessions.first_request_title(self.path)
