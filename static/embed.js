// The embed page's composer: a small agent that chats through the gateway. It stores nothing, the key included.

const PROTOCOLS = {
  chat: {
    route: "/chat/completions",
    headers: (key) => (key ? { authorization: `Bearer ${key}` } : {}),
    options: { stream_options: { include_usage: true } },
    text: (event) => event.choices?.[0]?.delta?.content,
    ends: (event) => event.choices?.[0]?.finish_reason,
  },
  messages: {
    route: "/messages",
    headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
    options: { max_tokens: 4096 },
    text: (event) => event.delta?.text,
    ends: (event) => event.type === "message_stop",
  },
};

const [composer, draft, send, stop, log, failure, fill, reading, upstream, protocol, path, model, key] =
  "composer draft send stop log failure fill reading upstream protocol path model key"
    .split(" ")
    .map((id) => document.getElementById(id));
const session = composer.querySelector("turnleaf-button").getAttribute("session");
const history = [];
const MAX_ERROR_CHARS = 300;
let running; // aborts the reply that is under way

class Failure extends Error {}

function suggestRoute() {
  const versioned = /\/v\d[^/]*(\/|$)/.test(new URL(upstream.selectedOptions[0].dataset.url).pathname);
  const deepseek = upstream.value === "deepseek" && protocol.value === "messages" ? "/anthropic" : "";
  path.value = `${deepseek}${versioned ? "" : "/v1"}${PROTOCOLS[protocol.value].route}`;
}

function chooseUpstream() {
  model.value = upstream.selectedOptions[0].dataset.model;
  key.value = ""; // one provider's key must not go to the next
  protocol.value = upstream.value === "anthropic" ? "messages" : "chat";
  suggestRoute();
}

function line(kind, text = "") {
  const item = Object.assign(document.createElement("li"), { className: kind, textContent: text });
  log.append(item);
  log.scrollTop = log.scrollHeight;
  return item;
}

/** The JSON events of a server-sent stream. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const data of lines.filter((text) => /^data: ?\{/.test(text))) yield JSON.parse(data.slice(5));
  }
}

/** An error response as JSON, or else as plain text. A proxy's page of HTML says no more than its status. */
async function bodyOf(response) {
  const text = (await response.text()).trim();
  try {
    return JSON.parse(text);
  } catch {
    return text && !text.startsWith("<") ? { message: text } : null;
  }
}

/** What an error body says, in a line. */
function complaint(body, status) {
  const stated = body?.error?.message ?? body?.error ?? body?.message ?? body?.detail;
  const text = typeof stated === "string" ? stated : stated ? JSON.stringify(stated) : failure.dataset.unreadable;
  const short = text.length > MAX_ERROR_CHARS ? `${text.slice(0, MAX_ERROR_CHARS)}…` : text;
  return new Failure(status === 200 ? short : `${status} · ${short}`);
}

async function reply(messages, signal, show) {
  const { headers, options, text, ends } = PROTOCOLS[protocol.value];
  const [ownKey, providerKey] = [document.getElementById("own-key"), key].map(({ value }) => value.trim());
  if (/[^ -~]/.test(ownKey + providerKey)) throw new Failure(failure.dataset.key);
  const response = await fetch(`/to/${upstream.value}/${path.value.trim().replace(/^\//, "")}`, {
    method: "POST",
    signal,
    headers: {
      "content-type": "application/json",
      "x-session-id": session,
      "x-turnleaf-key": ownKey,
      ...headers(providerKey),
    },
    body: JSON.stringify({ model: model.value.trim(), messages, stream: true, ...options }),
  }).catch(() => Promise.reject(new Failure(failure.dataset.unreachable)));
  if (!response.ok || /json|html/.test(response.headers.get("content-type"))) {
    throw complaint(await bodyOf(response), response.status);
  }
  let whole = "";
  let ended = false;
  for await (const event of events(response)) {
    if (event.error) throw complaint(event, response.status);
    show((whole += text(event) ?? ""));
    ended ||= ends(event);
  }
  if (!ended || !whole) throw new Failure(failure.dataset.broken);
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (send.disabled || !draft.value.trim()) return;
  const request = { role: "user", content: draft.value };
  const [asked, answer] = [line("user", request.content), line("assistant")];
  draft.value = "";
  send.disabled = failure.hidden = true;
  stop.disabled = false;
  running = new AbortController();
  try {
    await reply([...history, request], running.signal, (text) => {
      answer.textContent = text;
      log.scrollTop = log.scrollHeight;
    });
  } catch (error) {
    const stopped = running.signal.aborted;
    if (!stopped || !answer.textContent) {
      asked.remove();
      answer.remove();
      draft.value = [request.content, draft.value].filter(Boolean).join("\n");
    }
    const textContent = error instanceof Failure ? error.message : failure.dataset.broken;
    Object.assign(failure, { textContent, hidden: stopped });
  }
  if (answer.isConnected) history.push(request, { role: "assistant", content: answer.textContent });
  send.disabled = false;
  stop.disabled = true;
});

stop.addEventListener("click", () => {
  running.abort();
  draft.focus();
});

draft.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

composer.addEventListener("turnleaf-state", ({ detail: state }) => {
  const figures = { number: state.windowNo, used: state.usedTokens, size: state.fullTokens };
  reading.textContent = reading.dataset.words.replace(/\{(\w+)\}/g, (_, name) => figures[name].toLocaleString());
  fill.value = state.usedTokens / (state.fullTokens || Infinity);
  fill.dataset.band = state.band;
  document.getElementById("session-link").hidden = false;
});

composer.addEventListener("turnleaf-receipt", ({ detail }) => line("receipt", detail.receipt.split("\n")[0]));
upstream.addEventListener("change", chooseUpstream);
protocol.addEventListener("change", suggestRoute);
chooseUpstream();
