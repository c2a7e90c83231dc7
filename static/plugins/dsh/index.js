// The half of Turnleaf's plugin that runs in dsh's own process. A window is saved as one of dsh's own compactions, whose
// call for a summary the plugin answers in the model's place.

import { AsyncLocalStorage } from "node:async_hooks";
import { reroute } from "../shared/reroute.js";
import { Server, isOff } from "../shared/server.js";
import { isCommand, print } from "../shared/session.js";
import { Host } from "./host.js";

export const name = "turnleaf";

const ACTIVE = Symbol.for("turnleaf.dsh"); // `run`, `setup` and `plugin install` may each have named this plugin
const BRIEFING_ORDER = 4_000; // after the sections of dsh's own tools
const asking = new AsyncLocalStorage(); // the session of the model call under way, which dsh does not tell a custom provider

export async function apply(ctx, { home, url } = {}) {
  if (isOff() || globalThis[ACTIVE]) return;
  ctx.effect(() => {
    globalThis[ACTIVE] = true;
    return () => delete globalThis[ACTIVE];
  });
  if (home) useInstalled(home, url);
  const server = new Server("dsh");
  const { briefing, tools, commands } = await server.greet();
  const sessions = new Map();

  function sessionOf(agent) {
    const { id } = agent.session;
    if (sessions.get(id)?.host.agent !== agent) sessions.set(id, new Host(ctx, agent, server).session);
    return sessions.get(id);
  }

  ctx.effect(() => reroute(server, () => asking.getStore() ?? {}));
  ctx.on("agent/created", ({ agent }) => void (agent.session.header.origin === "subagent" || sessionOf(agent).watch()));
  ctx.on("agent/turn-stopping", async ({ agent }) => void (await sessionOf(agent).sync()));
  ctx.on("agent/disposed", async ({ agent }) => {
    const session = sessions.get(agent.session.id);
    sessions.delete(agent.session.id);
    await session?.close();
  });

  ctx.inject(["tools", "systemPrompt"], (ctx) => {
    for (const { name, description, inputSchema: parameters } of tools.filter(({ name }) => !ctx.tools.get(name))) {
      const output = { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] };
      ctx.tools.register({
        name,
        description,
        parameters,
        output,
        execute: (args, { agent }) => sessionOf(agent).tool(name, args),
      });
    }
    const text = ({ agent }) => (agent && sessionOf(agent).host.hasTools() ? briefing : "");
    ctx.systemPrompt.section({ name: "turnleaf", order: BRIEFING_ORDER, text, interpolate: false });
  });

  ctx.inject(["commands"], (ctx) => {
    for (const { name, description, arguments: hint } of commands) {
      const handler = async ({ agent, rawInput }) => {
        const { ok, receipt } = await sessionOf(agent).command(`/${name} ${rawInput.trim()}`);
        return { kind: ok ? "success" : "error", text: receipt };
      };
      ctx.effect(() => ctx.commands.register({ name, description, ...(hint && { input: { hint } }), handler }));
    }
  });

  // A command that came as a message, as from `dsh headless` or with `::`, is run like one from the composer.
  async function runTyped(agent, text, signal) {
    const { host } = sessionOf(agent);
    const { result } = await host.betweenSteps(() =>
      ctx.get("commands").execute(agent, text.trim().replace(/^::/, "/"), [], signal),
    );
    if (process.argv.includes("headless")) print(result.text);
  }

  ctx.on("agent/pre-step", async ({ agent, messages, step, signal }, next) => {
    const session = sessionOf(agent);
    const typed = messages.filter((message) => message.source.kind === "user" && isCommand(textOf(message), commands));
    for (const message of typed) await runTyped(agent, textOf(message), signal);
    if (step === 1 && typed.length === messages.length) return typed.length ? { kind: "enter", messages: [] } : next();
    if (step === 1) await server.revive();
    const reminders = await session.host.betweenSteps(
      () => session.step(session.host.charsSinceReply(messages)),
      signal,
    );
    const decision = await next();
    if (decision.kind !== "enter") return decision;
    return {
      ...decision,
      messages: [...decision.messages.filter((message) => !typed.includes(message)), ...reminders.map(asMessage)],
    };
  });

  ctx.on("llm/stream", ({ sessionId, purpose }, next) => {
    const session = sessions.get(sessionId);
    if (!session) return next();
    const headers = {
      "x-deepseek-harness-session-id": sessionId,
      ...(purpose === "compaction" && { "x-deepseek-harness-compact": "1" }),
    };
    const fromModel = () => within({ session, headers }, next()[Symbol.asyncIterator]());
    return purpose === "compaction" ? session.host.summarise(fromModel) : fromModel();
  });

  // With a widget token the button shows its own receipt. dsh cannot wait for one while it writes a page.
  let token = "";
  const renew = async () => (token = (await server.widgetToken()) ?? token);
  ctx.inject(["webServer"], () => void renew());
  ctx.on("webserver/index-inject", (rows) => {
    rows.push({ kind: "global", name: "__TURNLEAF__", value: { url: server.url, token } });
    renew();
  });
}

// `turnleaf plugin install` says where Turnleaf is, unless `run` or `setup` has.
function useInstalled(home, url) {
  const { env } = process;
  env.TURNLEAF_HOME ??= home;
  if (url && !env.TURNLEAF_CONNECT)
    [env.TURNLEAF_SERVER, env.TURNLEAF_KEY] = [url, env.TURNLEAF_KEY || env.TURNLEAF_TOKEN || ""];
}

const textOf = ({ content }) => content.map(({ text }) => text ?? "").join("");

function asMessage({ text }) {
  const source = { kind: "turnleaf", form: "notice", summary: "Turnleaf" };
  return { id: crypto.randomUUID(), role: "user", content: [{ type: "text", text }], source };
}

async function* within(store, chunks) {
  try {
    for (let step; !(step = await asking.run(store, () => chunks.next())).done;) yield step.value;
  } finally {
    await chunks.return?.();
  }
}
