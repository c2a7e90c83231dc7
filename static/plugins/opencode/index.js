// Turnleaf's plugin for opencode. opencode cannot be given a compaction to save, so each request is cut to the window.

import { reroute } from "../shared/reroute.js";
import { Server, isOff } from "../shared/server.js";
import { Session, isCommand, print } from "../shared/session.js";
import { History, callsOf, inWindow } from "./history.js";

const TOAST_MS = 15_000;
const MOST_OUTPUT = 32_000; // tokens that opencode keeps free for a reply
const isScripted = process.argv[2] === "run";

export async function Turnleaf({ client, directory }) {
  if (isOff()) return {};
  const server = new Server("opencode");
  const { briefing, tools, commands } = await server.greet();
  const sessions = new Map();
  const summaries = new Map(); // by session, during opencode's own compaction: the window that takes the summary's place
  let watched, setUp;

  function tell(message, variant, duration) {
    if (isScripted) console.error(message);
    else client.tui.showToast({ body: { message, variant, duration } }).catch(() => {});
  }

  function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, new Session(server, id, hostOf(id)));
    return sessions.get(id);
  }

  function hostOf(id) {
    const history = new History(client, id);
    return {
      history,
      async describe() {
        const [{ data: agents }, { data: known }] = await (setUp ??= Promise.all([
          client.app.agents(),
          client.config.providers(),
        ]));
        const { agent, model: { providerID, modelID } = {} } = await history.request();
        const provider = known.providers.find(({ id }) => id === providerID);
        const { api, limit = {} } = provider?.models[modelID] ?? {};
        const room = limit.input ?? limit.context;
        return {
          folder: directory,
          parent: (await history.info()).parentID,
          model: api?.id,
          provider: provider?.options?.baseURL || api?.url || providerID,
          windowTokens: room || undefined,
          compactsAt: Math.max(0, room - Math.min(limit.output || MOST_OUTPUT, MOST_OUTPUT)) || undefined,
          toolPrefix:
            tools.length &&
            mayCall(
              agents.find(({ name }) => name === agent),
              tools,
            )
              ? ""
              : null,
          splices: true,
        };
      },
      log: (from) => history.rows(from),
      mark: () => history.newest(),
      isIdle: () => !history.isBusy,
      rollOver: () => sessionOf(id).compact("due"),
      tell,
      meter: (line) => (history.line = line),
    };
  }

  // `opencode run` ends with a failure's status after an overflow, although it has compacted and carried on.
  const headers = isScripted ? {} : { "x-turnleaf-compacts-on": "overflow" };
  const stopRerouting = reroute(server, (sent) => ({
    session: sessions.get(sent.get("x-opencode-session-id")),
    headers,
  }));

  return {
    tool: Object.fromEntries(
      tools.map(({ name, description }) => [
        name,
        { description, args: {}, execute: (args, { sessionID }) => sessionOf(sessionID).tool(name, args) },
      ]),
    ),

    // Without Zod, `args` could only say that every argument is required.
    async "tool.definition"({ toolID }, definition) {
      definition.jsonSchema = tools.find(({ name }) => name === toolID)?.inputSchema ?? definition.jsonSchema;
    },

    // The terminal does not send a command that it does not know.
    async config(config) {
      const ours = commands.map(({ name, description }) => [name, { description, template: `::${name} $ARGUMENTS` }]);
      config.command = { ...Object.fromEntries(ours), ...config.command };
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = sessionOf(sessionID);
      const text = parts.find(({ type, synthetic }) => type === "text" && !synthetic)?.text ?? "";
      if (isCommand(text, commands)) await command(session, text);
      await server.revive();
      session.host.history.begin(message);
      if (watched === session || (await session.host.history.info()).parentID) return;
      watched?.close();
      (watched = session).watch();
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const id = messages[0]?.info.sessionID;
      if (!id) return;
      const session = sessionOf(id);
      if (summaries.get(id)) return void messages.splice(0);
      if (!summaries.has(id)) {
        const { history } = session.host;
        history.begin(messages.findLast(({ info }) => info.role === "user").info, messages);
        for (const { text } of await session.step(charsSinceReply(messages)))
          await history.remind(messages.at(-1), text, session.window);
      }
      messages.splice(0, messages.length, ...inWindow(messages, session.window));
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const session = sessions.get(sessionID);
      if (!session || !briefing || summaries.has(sessionID) || system[0]?.startsWith("You are a title generator"))
        return;
      if ((await session.host.describe()).toolPrefix !== null) system[0] += `\n\n${briefing}`;
    },

    // opencode's own compaction always calls a model. It is asked for one word, which the window then replaces.
    async "experimental.session.compacting"({ sessionID }, output) {
      const session = sessionOf(sessionID);
      const { action, window, receipt } = await session.compact(await session.host.history.trigger(), {
        tail: "agent",
      });
      summaries.set(sessionID, action === "open" ? window.text : undefined);
      if (action !== "open") return;
      output.prompt = "Reply with the word OK.";
      tell(`Turnleaf ${receipt.split("\n")[0]}`, "info");
    },

    async "experimental.text.complete"({ sessionID }, output) {
      output.text = summaries.get(sessionID) ?? output.text;
    },

    async event({ event: { type, properties } }) {
      const session = sessions.get(properties?.sessionID);
      if (!session) return;
      if (["session.compacted", "session.error", "session.idle"].includes(type)) summaries.delete(session.id);
      if (type === "session.deleted") sessions.delete(session.id);
      if (type !== "session.idle") return;
      session.host.history.isBusy = false;
      await session.sync();
      if (session === watched && !isScripted) tell(session.host.history.line, "info");
    },

    async dispose() {
      stopRerouting();
      await Promise.all([...sessions.values()].map((session) => session.close()));
    },
  };

  // A hook can keep a message from the model only by throwing.
  async function command(session, text) {
    const { ok, receipt } = await session.command(text);
    if (isScripted) {
      print(receipt);
      process.exit(0);
    }
    tell(receipt, ok ? "success" : "warning", TOAST_MS);
    throw new Error("Turnleaf has answered this command.");
  }
}

function mayCall(agent, tools) {
  const ruleFor = (name) =>
    agent?.permission.findLast(({ permission }) =>
      new RegExp(`^${permission.replace(/\W/g, (c) => (c === "*" ? ".*" : `\\${c}`))}$`).test(name),
    );
  return tools.every(({ name }) => ruleFor(name)?.action !== "deny");
}

function charsSinceReply(messages) {
  const since = messages.slice(Math.max(0, messages.findLastIndex(callsOf)));
  const texts = since.flatMap(({ info, parts }) =>
    parts.map(({ state, text }) => (info.role === "user" ? text : state?.output) ?? ""),
  );
  return texts.reduce((sum, text) => sum + text.length, 0);
}
