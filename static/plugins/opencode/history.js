// One session of opencode's, as its API gives it. A message is `{info, parts}`, and is known by its time, which a fork keeps.

import { tailStart } from "../shared/session.js";

const FIRST_PAGE = 4;
// A reminder is saved as a part of the message that it follows. opencode neither shows nor sends a part of this type.
const REMINDER = { type: "snapshot", prefix: "turnleaf:" };

const timeOf = (message) => message.info.time.created;

export class History {
  isBusy = false;
  line = "";
  #info;
  #request;
  #step; // the messages of the step under way

  constructor(client, id) {
    Object.assign(this, { client, id });
  }

  async info() {
    return (this.#info ??= await this.#get("get"));
  }

  begin(request, messages) {
    [this.isBusy, this.#request, this.#step] = [true, request, messages];
  }

  // The newest message of the user's, which names the agent and the model.
  async request() {
    this.#request ??= (await this.#newest((page) => page.some(isUsers))).findLast(isUsers)?.info;
    return this.#request ?? {};
  }

  async newest() {
    const message = this.isBusy && this.#step ? this.#step.at(-1) : (await this.#newest(() => true)).at(-1);
    return message && String(timeOf(message));
  }

  async trigger() {
    const { auto, overflow } =
      (await this.#newest(() => true)).flatMap(({ parts }) => parts).findLast(({ type }) => type === "compaction") ??
      {};
    return overflow ? "overflow" : auto ? "auto" : "manual";
  }

  // The log's rows, as engine/agents/opencode/log.py reads them. Each names the one before, so a revert makes a branch.
  async rows(from) {
    const messages = await this.#newest((page) => timeOf(page[0]) < from);
    // A message of the user's is whole once a reply has begun, and a summary once opencode has gone on from it.
    const reply = messages.findLastIndex(({ info }) => info.role === "assistant" && !info.summary);
    const whole = messages.slice(0, messages[reply]?.info.time.completed ? reply + 1 : Math.max(0, reply));
    const rows = whole.map((message, i) => [timeOf(message), { ...message, after: messages[i - 1]?.info.id ?? null }]);
    const isNew = rows.filter(([position]) => position >= from);
    return from === 0 || isNew.some(([, { info }]) => info.finish === "stop")
      ? [[isNew[0]?.[0] ?? 0, { info: await this.#get("get") }], ...isNew]
      : isNew;
  }

  async remind(message, text, window) {
    const { sessionID, id: messageID } = message.info;
    const id = `${message.parts.at(-1)?.id ?? "prt_"}t`; // parts are ordered by id
    const snapshot = REMINDER.prefix + JSON.stringify({ text, window: window?.number });
    const part = { id, sessionID, messageID, type: REMINDER.type, snapshot };
    message.parts.push(part);
    const url = `/session/${sessionID}/message/${messageID}/part/${id}`; // the plugins' client has no method for it
    await this.client._client.patch({ url, body: part, headers: { "content-type": "application/json" } });
  }

  // The newest messages, as few as are enough.
  async #newest(isEnough) {
    for (let limit = FIRST_PAGE; ; limit *= 8) {
      const page = await this.#get("messages", { limit });
      if (page.length < limit || isEnough(page)) return page;
    }
  }

  async #get(what, query) {
    return (await this.client.session[what]({ path: { id: this.id }, query, throwOnError: true })).data;
  }
}

const isUsers = ({ info }) => info.role === "user";

export function callsOf({ info, parts }) {
  const isSent =
    info.role === "assistant" && (!info.error || parts.some(({ type }) => type === "tool" || type === "text"));
  return isSent ? parts.filter(({ type }) => type === "tool").map(({ callID }) => callID) : undefined;
}

// Returns the messages as the model is to see them: the window's opening and tail, and its reminders.
export function inWindow(messages, window) {
  const at = window ? messages.findLastIndex((message) => String(timeOf(message)) === window.mark) : -1;
  // A revert can take back the place where the window opened, and opencode's own compaction replaces it.
  const holds =
    at >= 0 && !messages.some((message) => message.info.summary === true && timeOf(message) > Number(window.mark));
  const start = holds ? tailStart(messages.slice(0, at + 1).map(callsOf), window) : 0;
  const said = (text, i) => ({
    info: { ...messages.findLast(isUsers).info, id: `msg_turnleaf${i}` },
    parts: [{ type: "text", text, synthetic: true }],
  });
  const remindersOf = (message) =>
    remindersIn(message).filter((reminder) => reminder.window === (holds ? window.number : undefined));
  const view = messages.flatMap((message, i) => [
    ...(i < start ? [] : [message]),
    ...remindersOf(message).map(({ text }) => text),
  ]);
  return (holds ? [window.text, ...view] : view).map((item, i) => (typeof item === "string" ? said(item, i) : item));
}

function remindersIn({ parts }) {
  const ours = parts.filter(({ type, snapshot }) => type === REMINDER.type && snapshot.startsWith(REMINDER.prefix));
  return ours.map(({ snapshot }) => JSON.parse(snapshot.slice(REMINDER.prefix.length)));
}
