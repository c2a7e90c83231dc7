// Keeps a page true. The socket only says that something changed; the page then fetches itself again,
// and its [data-live] parts are morphed in place, so that focus, selections and open folds stay.

import { follow, heldAddress } from "./conversation.js";

const REST_MS = 250; // at least, between two refreshes, so that a busy session cannot swamp the server
const RECONNECT_MS = 1000;
const UNITS = { day: 86400, hour: 3600, minute: 60 };

const dialog = document.querySelector("#dialog");
const relative = new Intl.RelativeTimeFormat(document.documentElement.lang, { numeric: "auto", style: "short" });

function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const age = (Date.now() - date) / 1000;
    const unit = Object.keys(UNITS).find((name) => age >= UNITS[name]);
    time.textContent = unit ? relative.format(-Math.floor(age / UNITS[unit]), unit) : relative.format(0, "second");
    time.title = date.toLocaleString(document.documentElement.lang);
  }
}

async function redraw() {
  const response = await fetch(heldAddress(), { cache: "no-store" });
  if (response.redirected || [401, 403, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  showTimes(fresh);
  const callbacks = {
    beforeAttributeUpdated: (name) => name !== "open",
    beforeNodeMorphed: (node) => node.localName !== "turnleaf-button", // it keeps itself up to date
  };
  for (const part of document.querySelectorAll("[data-live]")) {
    Idiomorph.morph(part, fresh.getElementById(part.id), { callbacks });
    htmx.process(part);
  }
  follow();
}

let stale = false;
let drawing = false;

async function refresh() {
  stale = true;
  if (drawing) return;
  drawing = true;
  while (stale && !document.hidden) {
    stale = false;
    const began = performance.now();
    let rest;
    try {
      await redraw();
      rest = Math.max(REST_MS, performance.now() - began);
    } catch {
      [stale, rest] = [true, RECONNECT_MS];
    }
    await new Promise((resume) => setTimeout(resume, rest));
  }
  drawing = false;
}

function listen() {
  const link = document.querySelector("#link");
  const only = document.querySelector("[data-watch]")?.dataset.watch;
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/pages/`);
  socket.onopen = () => {
    link.dataset.state = "up";
    refresh(); // for whatever happened while it was down
  };
  socket.onmessage = ({ data }) => {
    if (!only || JSON.parse(data).session === only) refresh();
  };
  socket.onclose = () => {
    link.dataset.state = "down";
    setTimeout(listen, RECONNECT_MS);
  };
}

function filter({ target: { form } }) {
  if (!form?.matches("[data-filter]")) return;
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(chosen)}`);
  refresh();
}

async function press({ target }) {
  if (target.closest("[data-close]")) dialog.close();
  const copier = target.closest("[data-copy]");
  if (!copier) return;
  const source = document.querySelector(copier.dataset.copy);
  getSelection().selectAllChildren(source); // shows what was copied, and serves where there is no clipboard
  await navigator.clipboard?.writeText(source.value ?? source.textContent);
}

document.addEventListener("input", filter);
document.addEventListener("click", press);
document.addEventListener("visibilitychange", () => stale && refresh());
document.addEventListener("changed", refresh);
document.addEventListener("saved", () => dialog.close());
document.addEventListener("htmx:afterSwap", ({ target }) => target === dialog && !dialog.open && dialog.showModal());
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, () => document.querySelector("#trouble").showPopover());
}

showTimes(document);
setInterval(showTimes, 20_000, document);
if (document.querySelector("[data-live]")) listen();
