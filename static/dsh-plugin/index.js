// The half that runs in dsh's own process. Each command is one call to Turnleaf's API.

import { readFileSync } from "node:fs";
import { join } from "node:path";

export const name = "turnleaf";

const COMMANDS = {
  "smart-compact": { route: ["POST", "rollover"], description: "Archive this context window and open a fresh one", input: { hint: "what to keep in mind" } },
  rescue: { route: ["POST", "rescue"], description: "Make a stuck session fit its window", input: { hint: "status" } },
  "rescue-status": { route: ["GET", "rescue"], description: "Show whether this session fits its window" },
  turnleaf: { description: "Show how full the window is, and what it has cost", input: { hint: "pin, unpin, undo, budget, continue" } },
};

export function apply(ctx, { home, url }) {
  // Both are read at each use, since Turnleaf may start after dsh, or on another port.
  const read = (file) => {
    try {
      return readFileSync(join(home, file), "utf8").trim();
    } catch {
      return "";
    }
  };
  const server = () => url || JSON.parse(read("server.json") || "{}").url || "http://127.0.0.1:8642";
  const token = () => process.env.TURNLEAF_KEY || process.env.TURNLEAF_TOKEN || (url ? "" : read("token"));

  async function ask(method, path, signal, sent) {
    const headers = { authorization: `Bearer ${token()}`, "content-type": "application/json" };
    const response = await fetch(`${server()}/api/${path}`, { method, headers, signal, body: JSON.stringify(sent) }).catch(() => {
      throw new Error(`Turnleaf did not answer at ${server()}. Check that \`turnleaf serve\` is running.`);
    });
    if (response.status === 401) throw new Error("Turnleaf refused the token. Start dsh with TURNLEAF_TOKEN set to yours.");
    const body = await response.json().catch(() => ({}));
    if (!response.ok) throw new Error(body.detail ?? `Turnleaf answered ${response.status}.`);
    return body;
  }

  async function run(command, { agent, rawInput = "", signal }) {
    const spelled = [command, rawInput.trim()].filter(Boolean).join("-"); // `/rescue status` is `/rescue-status`
    const [method, route] = COMMANDS[spelled]?.route ?? ["POST", "command"];
    const typed = route !== "command" ? undefined : { text: `/${command} ${rawInput}` };
    try {
      const { ok, receipt } = await ask(method, `sessions/${encodeURIComponent(agent.session.id)}/${route}`, signal, typed);
      return { kind: ok ? "success" : "error", text: receipt };
    } catch (error) {
      return { kind: "error", text: `❌ ${error.message}` };
    }
  }

  ctx.inject(["commands"], (ctx) => {
    for (const [name, { route, ...shown }] of Object.entries(COMMANDS)) {
      ctx.effect(() => ctx.commands.register({ name, ...shown, handler: (call) => run(name, call) }));
    }
  });

  // With a widget token the button rolls over by itself. dsh cannot wait for one while it writes a page.
  let widgetToken = "";
  const renew = () => ask("GET", "embed").then((embed) => (widgetToken = embed.widgetToken), () => {});
  renew();
  ctx.on("webserver/index-inject", (rows) => {
    rows.push({ kind: "global", name: "__TURNLEAF__", value: { url: server(), token: widgetToken } });
    renew();
  });
}
