// Sends logs one at a time, so that any number of them can go, with progress. One that fails does not stop the rest.

import { ask, csrfToken, report, troubleOf } from "./requests.js";

const warnOfLeaving = (event) => event.preventDefault();

async function importEach(form) {
  const logs = new FormData(form).getAll("logs");
  const [bar, count, receipts, start] = ["progress", "output", "#receipts", "button:not([type])"].map((part) => form.querySelector(part));
  const show = (done) => {
    Object.assign(bar, { max: logs.length, value: done });
    count.value = `${done} / ${logs.length}`;
  };
  report("");
  receipts.replaceChildren();
  bar.parentNode.hidden = false;
  start.disabled = true;
  addEventListener("beforeunload", warnOfLeaving);
  show(0);
  for (const [done, log] of logs.entries()) {
    const body = new FormData();
    body.set("logs", log);
    const response = await ask(form.action, { method: "POST", body, headers: { "X-CSRFToken": csrfToken() } });
    const trouble = troubleOf(response);
    if (trouble) report(trouble);
    else receipts.insertAdjacentHTML("afterbegin", await response.text());
    if (trouble === "signedOut" || trouble === "unreachable") break;
    show(done + 1);
  }
  removeEventListener("beforeunload", warnOfLeaving);
  start.disabled = false;
  document.dispatchEvent(new Event("changed"));
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-import]")) return;
  event.preventDefault();
  importEach(event.target);
});
document.addEventListener("htmx:afterSwap", ({ target }) => target.querySelector('[data-import="now"]')?.requestSubmit());
