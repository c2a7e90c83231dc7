// The way to Turnleaf's plugin API. No call throws: without an answer, the agent is as it was without Turnleaf.

import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

const API = 1;
const DEFAULT_URL = "http://127.0.0.1:8642";
const WAIT_MS = 5_000;
export const LONG_WAIT_MS = 30_000;
const OTHER_VERSION = [404, 409];
const NO_OFFER = { briefing: "", tools: [], commands: [] };

export const isOff = () => process.env.TURNLEAF_OFF === "1";

// What `turnleaf run` or `turnleaf setup` decided: the door, and the commands that connect and start.
export const launch = () => JSON.parse(process.env.TURNLEAF_CONNECT || "{}");

export function run([program, ...args]) {
  return promisify(execFile)(program, args, { timeout: LONG_WAIT_MS });
}

export class Server {
  state = "up"; // or "stopped", "slow", "foreign" (of another version), "failing"
  offer = NO_OFFER; // the briefing, the tools and the commands
  problem = "";
  #untold = false;
  #canStart = true;
  #probe;

  constructor(agent) {
    this.agent = agent;
  }

  get url() {
    return process.env.TURNLEAF_SERVER || read("server.json", JSON.parse)?.url || DEFAULT_URL;
  }

  // Learns what the server offers. While it is away its last offer stands, since new tools would break the prompt cache.
  async greet() {
    const file = `offer-${this.agent}.json`;
    const offer = (await this.post("hello")) ?? (await this.revive());
    if (offer) write(file, JSON.stringify(offer));
    this.offer = offer ?? (this.state === "foreign" ? NO_OFFER : (read(file, JSON.parse) ?? NO_OFFER));
    return this.offer;
  }

  // Starts the user's own server if it has stopped. One that fails to start is not tried again.
  async revive() {
    const { start } = launch();
    if (this.state !== "stopped" || !start || !this.#canStart) return undefined;
    await run(start).catch(() => (this.#canStart = false));
    return this.post("hello");
  }

  async post(route, body = {}, wait = WAIT_MS) {
    if (this.state !== "slow") return this.#post(route, body, wait);
    // Only one step waits for a server that hangs. The later ones go on, while it is asked in the background.
    this.#probe ??= this.#post("hello", {}, WAIT_MS).then(() => (this.#probe = undefined));
    return undefined;
  }

  async widgetToken() {
    const asking = fetch(`${this.url}/api/embed`, {
      headers: { authorization: `Bearer ${token()}` },
      signal: AbortSignal.timeout(WAIT_MS),
    });
    return (await asking.then((response) => response.json()).catch(() => ({}))).widgetToken;
  }

  // Returns what the user has yet to be told: once for each time that the server goes away.
  takeWarning() {
    const warning = this.#untold ? `${this.problem} ${this.agent} works on without it, and compacts by itself.` : "";
    this.#untold = false;
    return warning;
  }

  async #post(route, body, wait) {
    const { url } = this;
    try {
      const response = await fetch(`${url}/api/plugin/${route}`, {
        method: "POST",
        headers: { authorization: `Bearer ${token()}`, "content-type": "application/json" },
        body: JSON.stringify({ api: API, agent: this.agent, ...body }),
        signal: AbortSignal.timeout(wait),
      });
      if (response.ok) {
        const answer = await response.json();
        [this.state, this.#untold] = ["up", false];
        return answer;
      }
      const { detail } = await response.json().catch(() => ({}));
      if (OTHER_VERSION.includes(response.status))
        this.#fail("foreign", `Turnleaf at ${url} is of another version. Restart or upgrade it.`);
      else
        this.#fail(
          "failing",
          `Turnleaf answered ${response.status}${typeof detail === "string" ? ` (${detail})` : ""}. See \`turnleaf doctor\`.`,
        );
    } catch (error) {
      if (error.name === "TimeoutError") this.#fail("slow", "Turnleaf is too slow to answer.");
      else
        this.#fail(
          "stopped",
          process.env.TURNLEAF_SERVER
            ? `Turnleaf does not answer at ${url}.`
            : "Turnleaf is not running (`turnleaf start`).",
        );
    }
    return undefined;
  }

  #fail(state, problem) {
    this.#untold ||= this.state === "up";
    [this.state, this.problem] = [state, problem];
  }
}

// The owner's token is for their own server alone.
function token() {
  const { TURNLEAF_KEY: key, TURNLEAF_SERVER: team, TURNLEAF_TOKEN: own } = process.env;
  return key || (team ? "" : own || read("token", (text) => text.trim()));
}

function read(file, parse) {
  try {
    return parse(readFileSync(join(process.env.TURNLEAF_HOME, file), "utf8"));
  } catch {
    return undefined;
  }
}

function write(file, text) {
  try {
    mkdirSync(process.env.TURNLEAF_HOME, { recursive: true, mode: 0o700 });
    writeFileSync(join(process.env.TURNLEAF_HOME, file), text);
  } catch {} // it is only a cache
}
