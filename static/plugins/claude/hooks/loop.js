// One conversation in Claude Code, the main one or a sub-agent's. To Turnleaf each is a session.

import { Log } from "./log.js";

const CALL_MS = 30_000;
const LOG_POLL_MS = 50;
const LOG_POLLS = 60;
// Claude Code ends the turn at the third automatic compaction in a row that comes this soon after the last.
const RAPID_STEPS = 3;
const MAX_RAPID = 2;

export class Loop {
  log = new Log();
  facts = {}; // what describes the session in every call
  answer = null; // the server's newest
  button = null;
  due = null; // why a window should open before the next request
  hasBegun = false; // until then the log holds only commands such as /clear, which make no session
  isWorking = false;
  hasStepped = false; // the server has been asked about the coming request
  hasFailed = false; // the newest request got no reply
  hasTriedIdle = false; // /compact has been run for the rollover that is pending
  refusal = null; // the provider's error that ended the last turn
  usedTokens = null;
  newChars = 0;
  #seen = new Set();
  #calls = 0;
  #queue = Promise.resolve();
  #stepsInWindow = Infinity;
  #rapid = 0;

  constructor(server, session, agentId) {
    Object.assign(this, { server, session, agentId });
  }

  get isBusy() {
    return this.#calls > 0;
  }

  get mayCompactNow() {
    return this.#rapid < MAX_RAPID || this.#stepsInWindow >= RAPID_STEPS;
  }

  /** Whether the server has all that Claude Code holds, or will get it through the gateway. */
  get isArchived() {
    return this.facts.gateway || (this.log.exists && this.log.hasEveryRow);
  }

  /** Make a call, after those before it, with what is new in the log. */
  call(host, route, fields = {}) {
    this.hasBegun ||= route !== "sync";
    this.#calls += 1;
    const answered = this.#queue.then(() => this.#call(host, route, fields)).finally(() => (this.#calls -= 1));
    this.#queue = answered.catch(() => {});
    return answered;
  }

  /** Send the log, once Claude Code has written its newest rows. */
  async flush(host) {
    for (let polls = 0; polls < LOG_POLLS; polls += 1) {
      await this.call(host, "sync");
      if (this.isArchived || this.log.hasEveryRow) return;
      await host.sleep(LOG_POLL_MS);
    }
  }

  /** Record that a reminder was given or a notice shown. False if it had been already. */
  deliver({ id }) {
    return !this.#seen.has(id) && Boolean(this.#seen.add(id));
  }

  replied(usage) {
    this.hasFailed = !usage;
    this.#stepsInWindow += 1;
    if (!usage) return;
    const cached = (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0);
    this.usedTokens = usage.input_tokens + cached + usage.output_tokens;
    this.newChars = 0;
    this.refusal = null;
  }

  compacted({ automatically }) {
    this.#rapid = automatically && this.#stepsInWindow < RAPID_STEPS ? this.#rapid + 1 : 0;
    this.#stepsInWindow = 0;
    this.due = this.usedTokens = this.refusal = null;
    this.newChars = 0;
    this.hasFailed = this.hasTriedIdle = false;
  }

  async #call(host, route, fields) {
    await this.server.find(host);
    this.facts.gateway = this.server.isGatewayOf(this.baseUrl);
    for (;;) {
      const log = this.facts.gateway || !this.hasBegun ? undefined : await this.log.next(host);
      const whole = this.log.hasWholeReplies && !log?.more;
      const seen = [...this.#seen];
      const envelope = { ...this.facts, session: this.session, log, whole, seen };
      const [path, body] = log?.more ? ["sync", envelope] : [route, { ...envelope, ...fields }];
      const answer = await this.server.post(host, path, body, CALL_MS);
      this.log.moveTo(answer.cursor);
      if (answer.behind || log?.more) continue;
      for (const id of seen) this.#seen.delete(id);
      this.button = answer.button ?? this.button;
      return (this.answer = answer);
    }
  }
}
