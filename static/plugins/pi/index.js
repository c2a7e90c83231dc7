// Turnleaf's extension for pi. A window is saved as one of pi's own compactions, so a session resumes small without it.

import { reroute } from "../shared/reroute.js";
import { Server, isOff } from "../shared/server.js";
import { Session, isCommand, print, tailStart } from "../shared/session.js";

const REMINDER = "turnleaf";
const LOG_WAIT_MS = 2_000;

export default async function (pi) {
  if (isOff()) return;
  const server = new Server("pi");
  const { briefing, tools, commands } = await server.greet();
  const hasTools = () => tools.length > 0 && tools.every(({ name }) => pi.getActiveTools().includes(name));
  let session, stopRerouting;

  for (const { name, description, inputSchema: parameters } of tools) {
    const execute = async (_, args) => ({
      content: [{ type: "text", text: await session.tool(name, args) }],
      details: {},
    });
    pi.registerTool({ name, label: name, description, parameters, execute });
  }

  async function command(text, { hasUI, ui }) {
    const { ok, receipt } = await session.command(text);
    if (hasUI) ui.notify(receipt, ok ? "info" : "warning");
    else print(receipt);
  }
  for (const { name, description } of commands) {
    pi.registerCommand(name, { description, handler: (words, context) => command(`/${name} ${words}`, context) });
  }
  pi.on("input", async ({ text }, context) => {
    if (!isCommand(text, commands)) return { action: "continue" };
    await command(text, context);
    return { action: "handled" };
  });

  pi.on("session_start", (_, context) => {
    const host = hostOf(context, hasTools, () => session);
    session = new Session(server, context.sessionManager.getSessionId(), host);
    // With --print, pi ends without the answer if it has to compact and send a request again.
    const headers = { "x-pi-session-id": session.id, ...(context.hasUI && { "x-turnleaf-compacts-on": "overflow" }) };
    stopRerouting?.();
    stopRerouting = reroute(server, () => ({ session, headers }));
    if (context.hasUI) session.watch(0);
  });

  pi.on("session_shutdown", async () => {
    stopRerouting?.();
    await session?.close();
  });

  pi.on("before_agent_start", async ({ systemPrompt }) => {
    await server.revive();
    session.watch();
    return hasTools() && briefing ? { systemPrompt: `${systemPrompt}\n\n${briefing}` } : undefined;
  });

  pi.on("context", async ({ messages }, { sessionManager: log }) => {
    if (!(await hasLogged(log, messages))) return { messages: asSaved(log, messages) };
    for (const { text } of await session.step(charsSinceReply(messages))) {
      log.appendCustomMessageEntry(REMINDER, text, false, { reminder: crypto.randomUUID() });
    }
    return { messages: asSaved(log, messages) };
  });

  pi.on("session_before_compact", async ({ branchEntries, preparation, customInstructions: text }, context) => {
    const reply = branchEntries.findLast(({ message }) => message?.role === "assistant")?.message;
    const trigger = reply?.stopReason === "error" ? "overflow" : "manual";
    const { action, window, receipt } = await session.compact(trigger, { text });
    if (receipt) session.host.tell(`Turnleaf ${receipt.split("\n")[0]}`, "info");
    if (action === "own") return undefined;
    if (action === "skip") return { cancel: true };
    const firstKeptEntryId = firstKept(branchEntries, window);
    return { compaction: { summary: window.text, firstKeptEntryId, tokensBefore: preparation.tokensBefore } };
  });
}

function hostOf(context, hasTools, session) {
  const { sessionManager: log, hasUI, ui } = context;
  return {
    describe() {
      const { id, contextWindow, baseUrl } = context.model ?? {};
      return {
        folder: context.cwd,
        model: id,
        provider: baseUrl,
        windowTokens: contextWindow,
        toolPrefix: hasTools() ? "" : null,
      };
    },
    log: (from) => [...[log.getHeader(), ...log.getEntries()].entries()].slice(from),
    isIdle: () => context.isIdle(),
    // pi's own `compact` would abort the turn.
    async rollOver() {
      const answer = await session().compact("due");
      const tokens = context.getContextUsage()?.tokens ?? 0;
      if (answer.action === "open")
        log.appendCompaction(answer.window.text, firstKept(log.getBranch(), answer.window), tokens, undefined, true);
      return answer;
    },
    tell: (text, level) => (hasUI ? ui.notify(text, level) : console.error(text)),
    meter: (line) => ui.setStatus("turnleaf", line),
  };
}

// pi keeps nothing for an id that no entry has.
function firstKept(branch, window) {
  const calls = branch.map(({ message }) => {
    if (message?.role !== "assistant" || ["error", "aborted"].includes(message.stopReason)) return undefined;
    return message.content.filter(({ type }) => type === "toolCall").map(({ id }) => id.split("|")[0]);
  });
  return branch[tailStart(calls, window)]?.id ?? "none";
}

// pi logs a message only once every extension has heard of it.
async function hasLogged(log, messages) {
  const newest = messages.findLast(({ role }) => ["user", "assistant", "toolResult"].includes(role));
  const isLogged = () => log.getBranch().findLast(({ message }) => message && keyOf(message) === keyOf(newest));
  for (const deadline = Date.now() + LOG_WAIT_MS; newest && !isLogged();) {
    if (Date.now() > deadline) return false;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return true;
}

// Applies the windows and reminders that were saved since pi read its log, and keeps what other extensions have changed.
function asSaved(log, messages) {
  const saved = log.buildSessionContext().messages;
  const live = new Set(saved.map(keyOf));
  const logged = new Set(log.getBranch().flatMap(({ message }) => (message ? [keyOf(message)] : [])));
  const isCut = (message) =>
    !live.has(keyOf(message)) && (logged.has(keyOf(message)) || message.role === "compactionSummary");
  const kept = messages.slice(messages.findLastIndex(isCut) + 1);
  for (const [i, message] of saved.entries()) {
    const isOurs = message.role === "compactionSummary" || message.customType === REMINDER;
    if (!isOurs || kept.some((other) => keyOf(other) === keyOf(message))) continue;
    const before = i ? kept.findLastIndex((other) => keyOf(other) === keyOf(saved[i - 1])) : -1;
    kept.splice(i && before < 0 ? kept.length : before + 1, 0, message);
  }
  return kept;
}

// Messages have no ids, and a custom one gets a new time when it is logged.
function keyOf({ role, timestamp, toolCallId, content, details }) {
  return role === "custom" ? (details?.reminder ?? JSON.stringify(content)) : `${role} ${timestamp} ${toolCallId}`;
}

function charsSinceReply(messages) {
  const since = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return since
    .flatMap(({ content }) => content ?? [])
    .reduce((sum, part) => sum + (part.text ?? (part.type ? "" : part)).length, 0);
}
