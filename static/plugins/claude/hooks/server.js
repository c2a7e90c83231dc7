// Finding Turnleaf's server, and calling its plugin API.

const API = 1;
const START_MS = 90_000;

/** A call that the server did not answer as it should. The message is for the person. */
export class Outage extends Error {}

export class Server {
  #url;
  #token;
  #starting;

  /** The variables are those that `turnleaf run` and `turnleaf setup` give a plugin. */
  constructor(variables) {
    this.variables = variables;
    this.isDown = false;
  }

  /** Whether requests to this base URL pass through the server's gateway. */
  isGatewayOf(baseUrl) {
    const spelled = (url) => url.replace("//localhost:", "//127.0.0.1:");
    return Boolean(baseUrl && this.#url) && spelled(baseUrl).startsWith(`${spelled(this.#url)}/to/`);
  }

  async find(host) {
    if (this.#url && !this.isDown) return;
    const { home, server, key, token } = this.variables;
    const read = async (name) => (await host.read(`${home}/${name}`)).trim();
    try {
      // The owner's token is for this machine's server alone.
      this.#token = key || (server ? "" : token || (await read("token")));
      this.#url = server || JSON.parse(await read("server.json")).url;
    } catch {
      throw this.#outage("its server has not been started");
    }
  }

  async post(host, route, body, timeoutMs) {
    await this.find(host);
    const request = {
      method: "POST",
      headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
      body: JSON.stringify({ api: API, agent: "claude", ...body }),
      redirect: "manual",
      timeoutMs,
    };
    const response = await host.fetch(`${this.#url}/api/plugin/${route}`, request).catch(() => null);
    if (!response) throw this.#outage("its server does not answer");
    if (response.status === 404) throw this.#outage("its server is of an older version");
    const answer = parsed(response.text);
    if (response.status !== 200 || !answer) {
      const detail = typeof answer?.detail === "string" ? ` (${answer.detail})` : "";
      throw this.#outage(`its server answered ${response.status}${detail}`);
    }
    this.isDown = false;
    return answer;
  }

  /** Start this machine's server, if none runs. A team's is not ours to start. */
  async start(host) {
    const { home, server, start } = this.variables;
    if (server || !start) return;
    this.#starting ??= host.run(start, { env: { TURNLEAF_HOME: home }, timeoutMs: START_MS }).catch(() => null);
    await this.#starting;
    this.#starting = null;
  }

  #outage(reason) {
    this.isDown = true;
    return new Outage(reason);
  }
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
