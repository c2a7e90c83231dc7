// One of dsh's agents, as the host of a session (shared/session.js).

import { Session, tailStart } from "../shared/session.js";

export class Host {
  #step; // `{signal}` while dsh waits for the plugin before a step
  #window; // the answer that dsh's compaction is about to ask for

  constructor(ctx, agent, server) {
    Object.assign(this, { ctx, agent, server });
    this.session = new Session(server, agent.session.id, this);
  }

  hasTools() {
    const { tools } = this.server.offer;
    return tools.length > 0 && tools.every(({ name }) => this.ctx.get("tools")?.get(name, this.agent));
  }

  describe() {
    const { session, options } = this.agent;
    const { model = options.model, provider = options.provider, contextWindow } = session.requestContext() ?? {};
    const { cwd, parentSession } = session.header;
    return {
      folder: cwd,
      parent: parentSession,
      model,
      provider,
      windowTokens: contextWindow,
      toolPrefix: this.hasTools() ? "" : null,
    };
  }

  log(from) {
    const { session } = this.agent;
    const rows = session.snapshotEvents(Math.max(0, from - 1)).map((row) => [row.seq + 1, withoutStream(row)]);
    return from ? rows : [[0, { type: "session", ...session.header }], ...rows];
  }

  isIdle() {
    return Boolean(this.#step) || this.agent.status === "idle";
  }

  async betweenSteps(work, signal) {
    this.#step = { signal };
    try {
      return await work();
    } finally {
      this.#step = undefined;
    }
  }

  // Within a turn dsh compacts any range that it is given. Outside one, it chooses the tail itself.
  async rollOver() {
    const { ctx, agent } = this;
    const compaction = ctx.get("agentPresets")?.serviceFor(agent, "compaction") ?? ctx.get("compaction");
    if (!compaction) throw new Error("it has no compaction service");
    const step = this.#step;
    const answer = await this.session.compact("due", step ? {} : { tail: "agent" });
    if (answer.action !== "open") return answer;
    this.#window = answer;
    try {
      if (!step) await compaction.compactNow(agent, new AbortController().signal);
      else await compaction.compactRegion(...this.#leftOut(answer.window), agent, step.signal);
    } finally {
      this.#window = undefined;
    }
    return answer;
  }

  // Answers dsh's call for a summary, unless the server leaves that to the model.
  async *summarise(fromModel) {
    const { action, window, receipt } =
      this.#window ?? (await this.session.compact(this.#trigger(), { tail: "agent" }));
    if (action === "own") return yield* fromModel();
    if (action === "skip") throw new Error(receipt);
    yield { type: "block-start", index: 0, blockType: "text" };
    yield { type: "block-end", index: 0, block: { type: "text", text: window.text } };
    yield { type: "finish", reason: { kind: "stop" } };
  }

  charsSinceReply(pending) {
    const messages = this.agent.session.deriveMessages();
    const since = [...messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1), ...pending];
    return since.flatMap(({ content }) => content).reduce((sum, { text = "" }) => sum + text.length, 0);
  }

  tell(text) {
    console.error(text);
  }

  #trigger() {
    const rows = this.agent.session.snapshotEvents();
    const { type } =
      rows.findLast(({ type }) => ["assistant/attempt", "assistant/message", "turn/end"].includes(type)) ?? {};
    return type === "assistant/attempt"
      ? "overflow"
      : type === "turn/end" && this.agent.status === "idle"
        ? "manual"
        : "auto";
  }

  // The first and the last row that a window replaces. The system prompt stays.
  #leftOut(window) {
    const { session } = this.agent;
    const rows = session.surface.nodes.map((seq) => session.eventAt(seq));
    const calls = rows.map(({ type, data }) => {
      if (type === "assistant/message")
        return data.message.content.filter(({ type }) => type === "tool-call").map(({ id }) => id);
    });
    const leftOut = rows.slice(rows[0].type === "system/message" ? 1 : 0, tailStart(calls, window));
    return [leftOut[0].seq, leftOut.at(-1).seq];
  }
}

// A reply's row also holds every chunk in which it was streamed.
function withoutStream(row) {
  return row.data?.stream ? { ...row, data: { ...row.data, stream: undefined } } : row;
}
