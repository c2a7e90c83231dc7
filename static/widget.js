// <turnleaf-button session="ID" token="WIDGET_TOKEN">. /widget.js serves this file with WORDS and STYLE in scope.
// It builds nodes and never parses markup, so that it works under a host's strict content security policy.

// A module has no currentScript, and a classic script may not mention import.meta. A stack names this file in both.
const SOURCE = document.currentScript?.src ?? /https?:\/\/[^\s/]+\/widget\.js/.exec(new Error().stack)?.[0];
const SERVER = new URL(SOURCE ?? location.href).origin;
const POLL_MS = 4000;
const DOUBLE_CLICK_MS = 600;
const SLOW_MS = 3000;
const PATIENCE_MS = 30000;
const RECEIPT_MS = 9000;
const MARGIN = 8;
const UNREACHABLE = { ok: false, reason: "unreachable" };

function ask(path, { token, language }, method = "GET") {
  const headers = { "accept-language": language, ...(token && { authorization: `Bearer ${token}` }) };
  const signal = AbortSignal.timeout(method === "GET" ? POLL_MS : PATIENCE_MS);
  return fetch(`${SERVER}/api/${path}`, { method, headers, signal, credentials: "omit", cache: "no-store" });
}

/** The states of a page's buttons: pushed over one socket, or polled while there is none. */
class Feed {
  static #open = new Map();
  #buttons = new Set();
  #socket;
  #timer;
  #pushed = false;
  #pinged = false;
  #syncing = false;

  static for(token, language) {
    const key = `${language} ${token}`;
    if (!Feed.#open.has(key)) Feed.#open.set(key, Object.assign(new Feed(), { key, token, language }));
    return Feed.#open.get(key);
  }

  add(button) {
    this.#buttons.add(button);
    this.#changed();
  }

  delete(button) {
    this.#buttons.delete(button);
    this.#changed();
  }

  async poll() {
    if (this.#pushed) return;
    const fetchState = async (session) => {
      const response = await ask(`state?${new URLSearchParams({ sessionId: session })}`, this);
      return response.ok ? response.json() : null;
    };
    const each = async (session) => {
      const state = await fetchState(session).catch(() => UNREACHABLE);
      if (!this.#pushed) this.#tell(session, state);
    };
    await Promise.all(this.#sessions.map(each));
  }

  get #sessions() {
    return [...new Set([...this.#buttons].map((button) => button.session))];
  }

  #changed() {
    if (this.#syncing) return;
    this.#syncing = true;
    setTimeout(() => {
      this.#syncing = false;
      if (!this.#buttons.size) return this.#close();
      if (this.#timer) return this.#pushed ? this.#watch() : this.#retry();
      this.#timer = setInterval(() => (this.#pushed ? this.#ping() : this.#retry()), POLL_MS);
      this.#connect(() => this.poll());
    });
  }

  /** A server that hangs leaves its socket open, so only its silence tells. */
  #ping() {
    if (this.#pinged) {
      this.#pushed = false;
      for (const session of this.#sessions) this.#tell(session, UNREACHABLE);
    } else {
      this.#socket.send("ping");
      if ([...this.#buttons].some((button) => button.hasCooled)) this.#watch(); // time alone brings no push
    }
    this.#pinged = this.#pushed;
  }

  #retry() {
    this.poll();
    if (!this.#socket) this.#connect();
    else if (this.#socket.readyState === WebSocket.OPEN) this.#watch();
  }

  #connect(failed) {
    try {
      this.#socket = new WebSocket(`${SERVER.replace("http", "ws")}/ws/button/`);
    } catch {
      return failed?.();
    }
    this.#socket.onopen = () => this.#watch();
    this.#socket.onmessage = ({ data }) => {
      this.#pinged = false;
      if (data === "pong") return;
      const { session, state } = JSON.parse(data);
      this.#pushed = true;
      this.#tell(session, state);
    };
    this.#socket.onclose = () => {
      const lost = this.#pushed;
      this.#socket = undefined;
      this.#pushed = false;
      if (lost) this.poll();
      else failed?.();
    };
  }

  #watch() {
    this.#socket.send(JSON.stringify({ token: this.token, language: this.language, sessions: this.#sessions }));
  }

  #tell(session, state) {
    for (const button of this.#buttons) if (button.session === session) button.show(state);
  }

  #close() {
    Feed.#open.delete(this.key);
    clearInterval(this.#timer);
    this.#socket?.close();
  }
}

function html(name, attributes, ...children) {
  return filled(document.createElement(name), attributes, children);
}

function svg(name, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function filled(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** One arm of the vortex: a spiral that swells and tapers to a point. */
function arm() {
  const steps = Array.from({ length: 25 }, (_, step) => step / 24);
  const edge = (side) => (along) => {
    const angle = -4.1 * along;
    const radius = 0.9 + 8 * along ** 1.05 + side * 1.02 * Math.sin(Math.PI * along ** 0.95);
    return `${(radius * Math.cos(angle)).toFixed(2)} ${(radius * Math.sin(angle)).toFixed(2)}`;
  };
  return `M${[...steps.map(edge(1)), ...steps.reverse().map(edge(-1))].join("L")}Z`;
}

function vortex() {
  const stops = [[0, "#fff6d6"], [0.4, "#ffcb52"], [1, "#e5850f"]];
  const amber = svg(
    "radialGradient",
    { id: "amber", gradientUnits: "userSpaceOnUse", cx: 0, cy: 0, r: 9 },
    ...stops.map(([offset, colour]) => svg("stop", { offset, "stop-color": colour })),
  );
  const arms = [0, 120, 240].map((turn) => svg("path", { d: arm(), transform: `rotate(${turn})` }));
  return svg("svg", { viewBox: "-13 -13 26 26", fill: "url(#amber)" }, amber, ...arms, svg("circle", { r: 1.5 }));
}

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLE);

class TurnleafButton extends HTMLElement {
  static observedAttributes = ["session", "token", "lang"];

  #fill = svg("circle", { class: "fill", r: 11.6, pathLength: 100, transform: "rotate(-90)" });
  #button = html(
    "button",
    { type: "button" },
    html("span", { class: "vortex", "aria-hidden": true }, vortex()),
    svg("svg", { class: "ring", viewBox: "-13 -13 26 26", "aria-hidden": true }, svg("circle", { r: 11.6 }), this.#fill),
  );
  #bubble = html("div", { class: "bubble", popover: "manual" });
  #feed;
  #inert = false;
  #coldAt = null; // when the provider's cache expires, until the server has said so
  #busy = new Set(); // the sessions whose rollover is under way
  #hiding;
  #following;
  #languages = new MutationObserver(() => this.#feed?.language === this.#language || this.#follow());

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.#button, html("div", { role: "status" }, this.#bubble));

    // The host keeps its focus, and never takes our click or Enter for its own.
    root.addEventListener("mousedown", (event) => event.preventDefault());
    root.addEventListener("click", (event) => {
      event.preventDefault();
      event.stopPropagation();
      if (event.composedPath().includes(this.#bubble)) this.#hide();
      else if (event.detail < 2) this.#rollOver();
    });
    root.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") event.stopPropagation();
    });
    this.#button.addEventListener("focus", () => this.#button.matches(":focus-visible") && this.#say(this.#button.title));
    this.#button.addEventListener("blur", () => this.#hide());
    this.#button.addEventListener("animationend", () => this.#button.classList.remove("burst"));
  }

  get session() {
    return this.getAttribute("session") ?? "";
  }

  // React and Vue set a property in place of the attribute when the element has one.
  set session(session) {
    this.setAttribute("session", session ?? "");
  }

  get hasCooled() {
    return this.#coldAt !== null && Date.now() / 1000 > this.#coldAt;
  }

  get #language() {
    return /^zh/i.test(this.closest("[lang]")?.lang || navigator.language) ? "zh-hans" : "en";
  }

  #word(key, values = {}) {
    return WORDS[this.#language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
  }

  connectedCallback() {
    if (Object.hasOwn(this, "session")) {
      // It was set before this script had loaded, and would hide the accessors above for good.
      const { session } = this;
      delete this.session;
      this.session = session;
    }
    this.#follow();
  }

  disconnectedCallback() {
    this.#feed?.delete(this);
    this.#feed = undefined;
    this.#languages.disconnect();
    this.#hide();
  }

  attributeChangedCallback(name, before, after) {
    if (this.isConnected && before !== after) this.#follow();
  }

  #follow() {
    this.disconnectedCallback();
    this.#languages.observe(this.ownerDocument, { attributeFilter: ["lang"], subtree: true });
    this.show(null);
    if (!this.session) return;
    this.#feed = Feed.for(this.getAttribute("token") ?? "", this.#language);
    this.#feed.add(this);
  }

  /** Draw an answer of /api/state. Without one the button stays clickable, and the receipt tells the truth. */
  show(state) {
    const known = Boolean(state?.ok);
    const percent = known && state.fullTokens ? Math.round((100 * state.usedTokens) / state.fullTokens) : 0;
    this.#inert = !this.session || (known && !(state.archivable && state.engineMounted));
    this.#coldAt = known && !state.coldCache ? (state.coldAt ?? null) : null;
    this.#fill.setAttribute("stroke-dasharray", `${Math.min(percent, 100)} 100`);
    filled(this.#button, {
      title: this.#tooltip(state, percent),
      lang: this.#language,
      "aria-label": this.#word("label"),
      "aria-disabled": this.#inert,
      "data-band": known ? state.band : "",
    });
    if (known) this.#announce("turnleaf-state", { session: this.session, ...state });
  }

  #tooltip(state, percent) {
    if (!this.session) return this.#word("noSession");
    if (state === UNREACHABLE) return this.#word("unreachable", { url: SERVER });
    if (!state?.ok) return this.#word(state ? "unseen" : "unknown");
    const meter = this.#word("meter", { number: state.windowNo, percent, band: this.#word(state.band) });
    return [this.#inert ? state.reason : this.#word("ready"), meter, state.coldCache].filter(Boolean).join("\n");
  }

  async #rollOver() {
    if (this.#inert) return this.#say(this.#button.title); // a touch screen shows no tooltip
    const { session } = this;
    if (this.#busy.has(session)) return;
    const feed = this.#feed;
    const say = (text) => this.session === session && this.#say(text);
    const pause = new Promise((resume) => setTimeout(resume, DOUBLE_CLICK_MS));
    this.#busy.add(session);
    this.#button.classList.add("burst");
    if (this.#announce("turnleaf-rollover", { session }, true)) {
      const slow = setTimeout(() => say(this.#word("waiting")), SLOW_MS);
      const outcome = await this.#request(session, feed);
      clearTimeout(slow);
      say([outcome.receipt, this.getAttribute("label")].filter(Boolean).join("\n"));
      this.#announce("turnleaf-receipt", { session, ...outcome });
    }
    await pause;
    this.#busy.delete(session);
    feed.poll();
  }

  async #request(session, feed) {
    const failure = (why) => ({ ok: false, receipt: `❌ ${why}`, windowNo: null });
    try {
      const response = await ask(`sessions/${encodeURIComponent(session)}/rollover`, feed, "POST");
      if (response.ok) return await response.json();
      return failure(this.#word({ 401: "refused", 404: "unseen" }[response.status] ?? "failed", response));
    } catch {
      return failure(this.#word("unreachable", { url: SERVER }));
    }
  }

  #announce(type, detail, cancelable = false) {
    return this.dispatchEvent(new CustomEvent(type, { detail, cancelable, bubbles: true, composed: true }));
  }

  /** Show a text beside the button. As a popover it escapes the host's clipping and stacking. */
  #say(text) {
    if (!this.isConnected) return;
    const [first, ...rest] = text.split("\n");
    this.#bubble.replaceChildren(html("strong", {}, first), rest.join("\n"));
    this.#bubble.togglePopover(true);
    this.#place();
    addEventListener("keydown", this.#dismiss, true); // it may be covering the draft
    clearInterval(this.#hiding);
    this.#hiding = setInterval(() => this.#bubble.matches(":hover") || this.#hide(), RECEIPT_MS);
  }

  /** Keep the bubble by the button. Its own position is measured, since a host's `zoom` scales every length. */
  #place = () => {
    const { style, offsetWidth } = this.#bubble;
    const [at, now] = [this.getBoundingClientRect(), this.#bubble.getBoundingClientRect()];
    const [zoom, room] = [now.width / offsetWidth || 1, document.documentElement.clientWidth];
    const left = Math.max(MARGIN, Math.min(at.left + (at.width - now.width) / 2, room - now.width - MARGIN));
    const top = at.top > now.height + 2 * MARGIN ? at.top - now.height - MARGIN : at.bottom + MARGIN;
    style.left = `${(parseFloat(style.left) || 0) + (left - now.left) / zoom}px`;
    style.top = `${(parseFloat(style.top) || 0) + (top - now.top) / zoom}px`;
    style.maxWidth = `min(470px, ${Math.floor((room - 2 * MARGIN) / zoom)}px)`;
    cancelAnimationFrame(this.#following);
    this.#following = requestAnimationFrame(this.#place);
  };

  #dismiss = (event) => {
    this.#hide();
    if (event.key !== "Escape") return;
    event.preventDefault(); // it was meant for the bubble, and not for the host's dialog
    event.stopImmediatePropagation();
  };

  #hide = () => {
    removeEventListener("keydown", this.#dismiss, true);
    cancelAnimationFrame(this.#following);
    clearInterval(this.#hiding);
    if (this.#bubble.matches(":popover-open")) this.#bubble.hidePopover();
  };
}

if (!customElements.get("turnleaf-button")) customElements.define("turnleaf-button", TurnleafButton);
