// Keeps a page true. The socket only says that something changed; the page then fetches itself again,
// and its [data-live] parts are morphed in place, so that focus, selections and open folds stay.

import { follow, heldAddress } from "./conversation.js";
import { hasDraft } from "./dialog.js";
import "./importing.js";
import { holdOrder } from "./order.js";
import { ask, troubleOf } from "./requests.js";
import { showTimes } from "./times.js";

const REST_MS = 250; // at least, between two refreshes, so that a busy session cannot swamp the server
const RECONNECT_MS = 1000;

const link = document.querySelector("#link");

async function redraw() {
  const asked = location.search;
  const response = await ask(heldAddress());
  const trouble = troubleOf(response);
  if (trouble === "signedOut") return (link.dataset.state = "out");
  if (trouble === "gone") return hasDraft() || document.querySelector(".htmx-request") || location.reload();
  if (trouble) throw new Error(trouble);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (asked !== location.search) return; // a filter has changed meanwhile
  showTimes(fresh);
  holdOrder(fresh, refresh);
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
  if (drawing || !document.querySelector("[data-live]")) return;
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
  const only = document.querySelector("[data-watch]")?.dataset.watch;
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/pages/`);
  socket.onopen = () => {
    link.dataset.state = "up";
    refresh(); // for whatever happened while it was down
  };
  socket.onmessage = ({ data }) => {
    if (!only || JSON.parse(data).session === only) refresh();
  };
  socket.onclose = async () => {
    if (link.dataset.state !== "out") link.dataset.state = "down";
    if (troubleOf(await ask("/api/sessions?limit=1")) === "signedOut") link.dataset.state = "out";
    setTimeout(listen, RECONNECT_MS);
  };
}

function filter({ target: { form } }) {
  if (!form?.matches("[data-filter]")) return;
  const query = new URLSearchParams(location.search);
  query.delete("page");
  for (const [name, value] of new FormData(form)) value ? query.set(name, value) : query.delete(name);
  history.replaceState(null, "", `?${query}`);
  refresh();
}

async function press({ target }) {
  if (!target.closest(".menu > summary")) document.querySelector(".menu[open]")?.removeAttribute("open");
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
// A cache expires with no change to the session, and only the button hears of it.
document.addEventListener("turnleaf-state", ({ detail }) => detail.coldCache && document.querySelector("#gauge") && refresh());

if (link) listen();
