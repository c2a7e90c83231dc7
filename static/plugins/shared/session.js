// What the plugins of pi, opencode and dsh do alike for one session. The server decides, and a host does it in the agent:
//
//   describe()             the session's folder, model and the like, as the API names them
//   log(position)          its log from that position on (slices.js)
//   rollOver()             asks `compact` for a window, puts it in place, and returns that answer
//   isIdle()               whether that can be done now, outside a step
//   tell(text, level)      shows the user a text that the model never sees
//   meter(line)            shows the meter, if the agent has a place for it

import { writeSync } from "node:fs";
import { LONG_WAIT_MS } from "./server.js";
import { positionOf, slices } from "./slices.js";

const POLL_MS = 2_000;
const MAX_CATCH_UPS = 3;

export class Session {
  window; // the live one, for an agent that cannot save it
  #model;
  #relayed; // the model whose last request went through the gateway. While it is in use, the server needs no log
  #cursor;
  #seen = [];
  #queue = Promise.resolve();
  #timer;
  #rolling;
  #complained = false;

  constructor(server, id, host) {
    Object.assign(this, { server, id, host });
  }

  // Rolls over if that is due, and returns the reminders for the model request that follows.
  async step(newChars) {
    let answer = await this.#call("step", { newChars });
    if (answer?.rollover) {
      await this.#rollOver();
      answer = await this.#call("step");
    }
    const reminders = answer?.reminders ?? [];
    this.#seen.push(...reminders.map(({ id }) => id));
    return reminders;
  }

  // Returns `{action, window, receipt}` for a compaction. With the action "own" the agent summarises by itself.
  async compact(trigger, fields) {
    const given = { trigger, tail: "verbatim", mark: await this.host.mark?.(), ...fields };
    return (await this.#call("compact", given, LONG_WAIT_MS)) ?? { action: "own" };
  }

  async tool(name, args) {
    const answer = await this.#call("tool", { name, arguments: args ?? {} }, LONG_WAIT_MS);
    if (!answer) throw new Error(`Turnleaf did not answer, so ${name} is unavailable for now. Carry on without it.`);
    return answer.text;
  }

  // Runs a typed command, and returns `{ok, receipt}`. `ok` is null if it is none of Turnleaf's.
  async command(text) {
    await this.server.revive();
    const answer = await this.#call("command", { text }, LONG_WAIT_MS);
    if (!answer) return { ok: false, receipt: `❌ ${this.server.problem}` };
    if (!(answer.ok && answer.rollover && this.host.isIdle())) return answer;
    const { action, receipt } = await this.#rollOver({ quietly: true });
    return { ok: action === "open", receipt: receipt ?? `❌ ${this.server.problem}` };
  }

  // Notes which way a request went. One for another model, such as a title's, says nothing of the session's steps.
  noteRequest(body, { relayed }) {
    if (body.includes(`"model":${JSON.stringify(this.#model)}`)) this.#relayed = relayed ? this.#model : undefined;
  }

  sync() {
    return this.#call("sync");
  }

  // Keeps the archive and the meter current between steps, and acts on a click in the dashboard.
  watch(delay = POLL_MS) {
    clearTimeout(this.#timer);
    const timer = setTimeout(async () => {
      const answer = await this.sync();
      if (answer?.rollover && this.#timer === timer && this.host.isIdle()) await this.#rollOver();
      if (this.#timer === timer) this.watch();
    }, delay);
    this.#timer = timer;
    timer.unref();
  }

  close() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.sync();
  }

  // A step, a command and the poll may all hear of the same rollover.
  #rollOver({ quietly = false } = {}) {
    const rollOver = async () => {
      const outcome = await this.host
        .rollOver()
        .catch(({ message }) => ({ receipt: `❌ ${this.server.agent} kept its history: ${message}` }));
      if (outcome.receipt && !quietly) this.host.tell(`Turnleaf ${outcome.receipt.split("\n")[0]}`, "info");
      await this.sync();
      return outcome;
    };
    return (this.#rolling ??= rollOver().finally(() => (this.#rolling = undefined)));
  }

  // Calls go one at a time, since each moves the cursor. A fault of the host's counts as no answer.
  #call(route, fields = {}, wait = undefined) {
    const call = async () => {
      const seen = [...this.#seen];
      const answer = await this.#deliver(route, { ...fields, seen }, wait);
      if (answer) this.#seen.splice(0, seen.length);
      else this.#cursor = this.#relayed = undefined;
      this.#show(answer);
      return answer;
    };
    return (this.#queue = this.#queue.then(call).catch((fault) => this.#complain(fault)));
  }

  // Sends a call with what the server lacks of the log.
  async #deliver(route, fields, wait) {
    const { TURNLEAF_BUDGET: budget, TURNLEAF_FROM: continues, TURNLEAF_PROJECT: project } = process.env;
    const described = await this.host.describe();
    this.#model = described.model;
    const gateway = Boolean(this.#relayed) && this.#relayed === this.#model;
    const envelope = {
      ...described,
      session: this.id,
      project,
      budget: budget && Number(budget),
      continues,
      gateway,
    };
    const post = (route, fields, wait) => this.server.post(route, { ...envelope, ...fields }, wait);
    if (gateway) return post(route, fields, wait);

    this.#cursor ??= (await post("sync"))?.cursor;
    for (let n = 0; n < MAX_CATCH_UPS && this.#cursor !== undefined; n++) {
      for (const log of slices(await this.host.log(positionOf(this.#cursor)), this.#cursor)) {
        const answer = await (log.more
          ? post("sync", { log }, LONG_WAIT_MS)
          : post(route, { ...fields, newChars: undefined, log, whole: true }, wait));
        this.#cursor = answer?.cursor;
        if (!answer || answer.behind) break;
        if (!log.more) return answer;
      }
    }
    return undefined;
  }

  #show(answer) {
    const warning = this.server.takeWarning();
    if (warning) this.host.tell(warning, "warning");
    this.host.meter?.(answer?.line ?? "Turnleaf · not answering");
    if (answer) this.window = answer.window;
    const notices = (answer?.notices ?? []).filter(({ id }) => !this.#seen.includes(id));
    if (notices.length) this.host.tell(notices.map(({ text }) => `Turnleaf ${text}`).join("\n"), "info");
    this.#seen.push(...notices.map(({ id }) => id));
  }

  #complain({ message }) {
    if (!this.#complained) this.host.tell(`Turnleaf's plugin failed (${message}). See \`turnleaf doctor\`.`, "warning");
    this.#complained = true;
  }
}

// Returns the index of the first message that a window keeps. Each item is the ids of a reply's tool calls, or
// undefined for any other message.
export function tailStart(calls, { keep, callId }) {
  if (keep === "nothing") return calls.length;
  const called = keep === "call" ? calls.findLastIndex((ids) => ids?.includes(callId)) : -1;
  const reply = calls.findLastIndex(Boolean);
  return called >= 0 ? called : calls[reply]?.length ? reply : reply + 1;
}

// Tells whether a message is one of these commands, in the spelling that works in every agent.
export function isCommand(text, commands) {
  return commands.some(({ name }) => name === /^\s*(?:::|\/)(\S+)/.exec(text)?.[1]);
}

// Prints a receipt where an agent that runs from a script prints its answer, unless that is a stream of JSON.
export function print(receipt) {
  writeSync(process.argv.some((word) => /^(?:--(?:\w+=)?)?json$/.test(word)) ? 2 : 1, `${receipt}\n`);
}
