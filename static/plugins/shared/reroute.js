// dsh, opencode and pi each know dozens of providers, and change between them in mid-session. So their settings are left
// alone, and their model requests are turned towards the gateway as they leave the process. Whatever the gateway cannot
// take goes to the provider, as it would without Turnleaf.

import { launch, run } from "./server.js";

const MODEL_ROUTE = /^(.+?)(\/(?:chat\/completions|messages|responses))(\?.*)?$/;
const STATE = Symbol.for("turnleaf.reroute"); // an agent may load this file again, as on /reload

// `claim(headers)` gives `{session, headers}` for a request of a session that it knows. Returns a function that ends this.
export function reroute(server, claim) {
  const claims = (globalThis[STATE] ??= install());
  claims.set(claim, server);
  return () => claims.delete(claim);
}

function install() {
  const direct = globalThis.fetch;
  const claims = new Map();
  const baseUrls = new Map(); // the gateway's, by the server's address and the provider's

  async function through(input, init) {
    const [, provider, route, query = ""] = MODEL_ROUTE.exec(input) ?? [];
    if (!provider || !asksModel(init?.body)) return direct(input, init);
    const headers = new Headers(init.headers);
    const claimed = [...claims]
      .map(([claim, server]) => ({ server, ...claim(headers) }))
      .findLast(({ session }) => session);
    if (!claimed) return direct(input, init);
    const baseUrl = await gatewayFor(provider, claimed);
    if (baseUrl) {
      for (const [name, value] of Object.entries(claimed.headers)) headers.set(name, value);
      claimed.session.noteRequest(init.body, { relayed: true });
      try {
        return await direct(baseUrl + route + query, { ...init, headers });
      } catch (error) {
        if (init.signal?.aborted) throw error;
      }
    }
    claimed.session.noteRequest(init.body, { relayed: false });
    return direct(input, init);
  }

  async function gatewayFor(provider, { server, session }) {
    const { command, gateway = true } = launch();
    const setByHand = provider.replace("//localhost:", "//127.0.0.1:").startsWith(`${server.url}/to/`)
      ? provider
      : undefined;
    if (!command || !gateway || !["up", "foreign"].includes(server.state)) return setByHand;
    const key = `${server.url} ${provider}`;
    const refused = ({ stderr, message }) =>
      session.host.tell(`This model goes around Turnleaf's gateway: ${(stderr || message).trim()}`, "warning");
    if (!baseUrls.has(key))
      baseUrls.set(
        key,
        run([...command, provider]).then(
          ({ stdout }) => stdout.trim(),
          (error) => void refused(error),
        ),
      );
    return (await baseUrls.get(key)) ?? setByHand;
  }

  globalThis.fetch = Object.assign(through, direct);
  return claims;
}

// An agent's steps are streamed. Other things are posted to /messages too: MCP calls, and web searches.
function asksModel(body) {
  return typeof body === "string" && body.includes('"stream":true') && !/^\{"(?:jsonrpc|method|id)"/.test(body);
}
