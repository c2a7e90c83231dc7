"""Where one request stands in its session's tree, and what the model would see from there."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db import DatabaseError
from msgspec import Struct
from msgspec.structs import replace

from engine.agents.agent import Purpose
from engine.agents.folders import folder_in
from engine.archive import crossing, incidents, mends, plugin_state, projects, sessions
from engine.archive.heads import newest_call
from engine.archive.placement import place
from engine.archive.plugin_state import Duty, plugin_of
from engine.archive.traits import ModelKey, lessons_of
from engine.archive.tree import Tree
from engine.context.adjustments import Adjustments
from engine.context.budget import Budget, Source
from engine.context.events import Block, Event, Label, Role, Tag, Window
from engine.context.memory import is_memory
from engine.context.mends import Defect, Mend
from engine.context.message import Message
from engine.context.sizes import budget_for
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of
from engine.context.traits import Lesson, Traits, with_lessons
from engine.context.view import as_sent
from engine.operations import forks, meter, rollover
from engine.operations.snapshots import budget_of, snapshot_at, snapshot_at_head
from engine.step.incoming import Incoming
from engine.step.injection import InjectedPrompt, inject_tools
from engine.tools import specs
from engine.wire.edits import has_thinking_budget
from engine.wire.prompt import prompt_of
from engine.wire.render import Rendering, RenderKey, render


class View(Struct, frozen=True):
    """What the model would get if the request were sent now, and how large that is."""

    window: Window
    budget: Budget
    injected: InjectedPrompt
    rendering: Rendering
    own_tokens: int
    used_tokens: int  # the same, as the provider would count

    @property
    def shown(self) -> list[Event]:
        """The events that go upstream, with the window's pointers and excerpts."""
        return as_sent(self.rendering.events, self.window)


@dataclass
class StepState:
    """A request that has been placed in its session's tree. Use it only inside the tree's `transact`."""

    incoming: Incoming
    tree: Tree
    messages: Sequence[Message]
    lessons: Sequence[Lesson]
    known: Traits  # by those
    history_end: Event  # where the agent's history ends
    before_prefill: Event | None  # the same, less a reply that the agent began for the model
    last_event: Event  # where that which Turnleaf added to the history ends
    path: list[Event]
    adjustments: Adjustments = field(default_factory=Adjustments)
    left_behind: Window | None = None  # one that a person opened on an exchange which the client has since changed
    tools_withdrawn: bool = False  # the model has to call a tool, and has called ours often enough
    tools_forbidden: bool = False  # it has had its last round with ours, and has to answer in words

    def trying(self, adjustments: Adjustments) -> "StepState":
        """Return a copy with other adjustments, to see what they would send."""
        return dataclasses.replace(self, adjustments=adjustments)

    @property
    def traits(self) -> Traits:
        """What is known of the model, and over that what is being tried."""
        tried = self.adjustments
        return (
            replace(self.known, **{**tried.inferred, **tried.stated}) if tried.stated or tried.inferred else self.known
        )

    @property
    def is_main(self) -> bool:
        """Whether the request is part of the main conversation, and so moves the head and the meter."""
        return self.incoming.caller.purpose not in (Purpose.SIDE, Purpose.TITLE)

    @property
    def stands_apart(self) -> bool:
        """Whether it is a side request that stands apart from the conversation. It then goes upstream as it came."""
        if self.is_main or any(message.is_reply for message in self.messages):
            return False
        return not self.tree.index.leads_to(self.path[0], self.tree.session.head)

    @property
    def brought_tools(self) -> bool:
        return bool(prompt_of(self.incoming.request).tool_names)

    @property
    def model(self) -> str:
        """The request's model, as upstream/model."""
        return f"{self.incoming.upstream}/{sessions.stored_model(self.incoming.request.model)}"

    @property
    def model_key(self) -> ModelKey:
        return self.incoming.model_key

    @property
    def mends(self) -> tuple[Mend, ...]:
        return mends.in_force(self.tree.session, self.model, self.traits) + self.adjustments.mends

    def has_mend(self, defect: Defect) -> bool:
        return any(mend.defect is defect for mend in self.mends)

    def fits_as_it_came(self, budget: Budget) -> bool:
        """Whether the agent's own request is within the budget, so far as that is known."""
        prompt, history = prompt_of(self.incoming.request), (event for event in self.path if not event.is_ours)
        size = budget.scaled(prompt.system_tokens + prompt.tools_tokens + tokens_of(history))
        return size <= budget.size or (budget.source is Source.ASSUMED and not budget.cap)

    def leaves_to_plugin(self, duty: Duty) -> bool:
        """Whether the session's plugin does a job, so that the gateway must not."""
        return duty in plugin_of(self.tree.session).duties

    @property
    def may_add_tools(self) -> bool:
        """Whether no plugin, subscription, setting, refusal or lack of room keeps Turnleaf's tools out."""
        incoming, traits, prompt = self.incoming, self.traits, prompt_of(self.incoming.request)
        if incoming.caller.subscribed or self.leaves_to_plugin(Duty.TOOLS):
            return False
        refused = traits.refuses_added_tools if self.brought_tools else traits.refuses_tools
        if refused or crossing.is_among(incoming.upstream, incoming.options.rollover.upstreams_without_tools):
            return False
        budget = budget_for(incoming.model_key.model, traits, incoming.options, 1.0)
        return budget.has_room_for_tools(prompt.system_tokens + prompt.tools_tokens)

    def shown_path(self) -> list[Event]:
        """Return the path with its mends, and without what the provider refuses of Turnleaf's own."""
        path = self.path
        if self.adjustments.as_it_came:
            return _without_our_rounds(path)
        if not self.may_add_tools:
            path = _without_our_rounds(path, with_memory=True)
        elif self.traits.refuses_reminders:
            path = [event for event in path if event.tag is not Tag.REMINDER or is_memory(event.topic)]
        return mends.applied(self.tree, path, self.mends)

    def render(self) -> View:
        """Work out the live window as it now stands. This changes nothing."""
        index, session = self.tree.index, self.tree.session
        request, options = self.incoming.request, self.incoming.options
        tried, traits = self.adjustments, self.traits
        window = tried.window or index.window_at(self.last_event.seq)
        budget = budget_of(session, traits, options)
        with_tools = (self.brought_tools or window.number > 1) and self.may_add_tools
        if tried.as_it_came or self.stands_apart:
            window, with_tools = index.windows[1], False
        injected = inject_tools(
            request,
            options,
            with_tools=with_tools and not self.tools_withdrawn,
            briefed=not traits.refuses_briefing,
        )
        budgeted, thoughts_after = has_thinking_budget(request), tried.thoughts_after or session.thoughts_after
        key = RenderKey(request.protocol, request.model, traits, window, injected.hash, thoughts_after, budgeted)
        rendering = render(self.shown_path(), key, index.events, self.tree.cache.rendering)
        if self.is_main:
            self.tree.cache.rendering = rendering
        prompt, total = injected.prompt, rendering.total
        own = prompt.system_tokens + prompt.tools_tokens + total.message_tokens + total.result_tokens
        used = meter.used_tokens(session, window, own) if self.is_main else budget.scaled(own)
        return View(window, budget, injected, rendering, own, used)

    def update_meter(self, view: View) -> None:
        if self.is_main and self.adjustments.window is None:
            meter.record_request(self.tree.session, view.injected.prompt, view.rendering, view.budget)

    def snapshot(self, seq: int = 0) -> Snapshot:
        """Take a snapshot for an operation, at the last event or at `seq`. Operations read the meter, so it is set."""
        self.update_meter(self.render())
        snapshot = snapshot_at(self.tree, self.shown_path(), seq or self.last_event.seq, self.incoming.options)
        return replace(snapshot, window=self.adjustments.window) if self.adjustments.window else snapshot

    def append(self, block: Block, label: Label, *, key: int = 0, prefix_hash: int = 0) -> Event:
        """Archive a block after the last event, and extend the path by it."""
        parent, window = self.last_event.seq, self.adjustments.window.number if self.adjustments.window else 0
        self.last_event = self.tree.add(parent, block, label, key=key, prefix_hash=prefix_hash, window=window)
        self.path = [*self.path, self.last_event]  # a new list, since the last rendering holds the old one
        self.move_head()
        return self.last_event

    def move_head(self, key: int = 0, call: int = 0) -> None:
        """Make the last event the session's head, unless this is a side request."""
        if self.is_main:
            self.tree.session.move_head(self.last_event.seq, key, call)

    def save(self) -> None:
        """Save the tree. If the database fails the step goes on (law 7), and the write is tried again later."""
        tree, session = self.tree, self.tree.session
        if not self.is_main and session.window_no != tree.index.window_at(session.head).number:
            snapshot = snapshot_at_head(tree)  # a side request opened a window of its own, which is not the session's
            meter.record_window(session, snapshot, snapshot.window)
        try:
            tree.save()
        except DatabaseError as error:
            incidents.fault("Writing to the archive", error, session)


def _without_our_rounds(path: list[Event], *, with_memory: bool = False) -> list[Event]:
    """Leave out Turnleaf's own events, and what the model has said around them since the agent's history ended."""
    end = len(path)
    if path[-1].is_ours:
        while not path[end - 1].key and (path[end - 1].is_ours or path[end - 1].block.role is Role.ASSISTANT):
            end -= 1
    return [
        e
        for i, e in enumerate(path)
        if (i < end and not e.is_ours) or (with_memory and e.is_ours and is_memory(e.topic))
    ]


def place_request(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> StepState:
    """Place a request in its session's tree, archive what is new, and move the head there."""
    agent, request, options = incoming.agent, incoming.request, incoming.options
    if not tree.events:
        forks.inherit(tree, messages, agent, options)
    is_main = incoming.caller.purpose is Purpose.MAIN
    placed = place(tree, messages, agent, options, agent.uncut(request), remember=is_main)
    end, ours = tree.events[placed.seq], tree.index.own_events_after(placed.seq, replying=False)
    lessons = lessons_of(tree.session, incoming.model_key)
    state = StepState(
        incoming=incoming,
        tree=tree,
        messages=messages,
        lessons=lessons,
        known=with_lessons(incoming.model_key.model, lessons, tree.session.calls),
        history_end=end,
        before_prefill=placed.boundaries[-2].event if messages[-1].is_reply else end,
        last_event=ours[-1] if ours else end,
        path=placed.path + ours,
    )
    window = tree.index.window_at(state.last_event.seq).number
    if state.is_main:
        state.left_behind = rollover.left_behind(tree, state.last_event.seq)
        _describe_session(state)
        state.move_head(messages[-1].head_key, newest_call(messages))
        meter.enter_window(tree.session, window)
    if state.known.refused_window == window:
        state.adjustments = Adjustments(as_it_came=state.fits_as_it_came(budget_of(tree.session, state.known, options)))
    return state


def _describe_session(state: StepState) -> None:
    """Record the agent, the model and the tools' names that the session has now."""
    session, incoming = state.tree.session, state.incoming
    model, is_new = sessions.stored_model(incoming.request.model), not session.upstream
    if (session.upstream, session.model) != (incoming.upstream, model):
        meter.start_at_scale(session)
    session.set_model(incoming.upstream, model)
    crossing.note_provider(session, incoming.upstream, is_local=bool(incoming.listing and incoming.listing.is_local))
    session.set_account(incoming.account)
    session.take_header_budget(incoming.caller.budget)
    if session.anonymous:
        session.set_system_hash(prompt_of(incoming.request).system_hash)
    session.set_origin(agent=incoming.agent.name, parent=sessions.stored_name(incoming.caller.parent))
    if not session.project and (is_new or incoming.caller.folder):
        stated = folder_in(session.agent, prompt_of(incoming.request).system, state.path)
        projects.assign(session, stated, project=incoming.caller.folder)
    if session.plugin:
        offers_tools = inject_tools(incoming.request, incoming.options, with_tools=False).plugins_prefix is not None
        plugin_state.note_gateway(session, is_loaded=offers_tools)
    if not state.leaves_to_plugin(Duty.TOOLS):
        ours = inject_tools(incoming.request, incoming.options, with_tools=state.may_add_tools)
        session.set_tool_names(ours.name_of(specs.HISTORY), ours.name_of(specs.NOTES))
    if not session.title:
        session.set_title(sessions.first_request_title(state.path))
