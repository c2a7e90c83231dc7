// dsh, opencode and pi each know dozens of providers, and change between them in mid-session. So `turnleaf run` leaves
// their settings alone, and turns their model requests towards Turnleaf as they leave the process.

import { execFile } from "node:child_process";
import { promisify } from "node:util";

const MODEL_ROUTE = /^(.+?)(\/(?:chat\/completions|messages|responses))(\?.*)?$/;
const STATE = Symbol.for("turnleaf.reroute"); // an agent may load this file again, as on /reload

export function reroute(headers = () => ({})) {
  globalThis[STATE] ??= install();
  globalThis[STATE].headers = headers;
}

function install() {
  const state = {};
  const direct = globalThis.fetch;
  const baseUrls = new Map(); // Turnleaf's for each provider's

  async function through(input, init) {
    const [, provider, route, query = ""] = MODEL_ROUTE.exec(input) ?? [];
    if (!provider || !asksModel(init?.body)) return direct(input, init);
    const baseUrl = baseUrls.get(provider) ?? (await connect(provider));
    baseUrls.set(provider, baseUrl);
    const headers = new Headers(init.headers);
    for (const [name, value] of Object.entries(state.headers())) headers.set(name, value);
    return direct(baseUrl + route + query, { ...init, headers }).catch((error) => {
      baseUrls.delete(provider); // so that the agent's retry starts Turnleaf again, or finds its new port
      throw error;
    });
  }

  globalThis.fetch = Object.assign(through, direct);
  return state;
}

// An agent's steps are streamed. Other things are posted to /messages too: MCP calls, and web searches.
function asksModel(body) {
  return typeof body === "string" && body.includes('"stream":true') && !/^\{"(?:jsonrpc|method|id)"/.test(body);
}

async function connect(provider) {
  const { server, command } = JSON.parse(process.env.TURNLEAF_CONNECT);
  if (provider.startsWith(`${server}/to/`) && provider.includes("/~")) return provider; // `turnleaf run` made it
  const [program, ...args] = command;
  const { stdout } = await promisify(execFile)(program, [...args, provider]).catch((error) => {
    throw new Error(error.stderr?.trim() || error.message);
  });
  return stdout.trim();
}
