// The page's one dialog, which htmx fills. What was typed in it goes only when it is saved, or by consent.

import { csrfToken, report, troubleOf } from "./requests.js";

const dialog = document.querySelector("#dialog");

const isEdited = (box) => box.value !== box.defaultValue || box.closest("[data-unsaved]");
export const hasDraft = () => dialog.open && [...dialog.querySelectorAll("textarea")].some(isEdited);
const mayDiscard = () => !hasDraft() || confirm(dialog.dataset.discard);

function dismiss(event) {
  event.preventDefault();
  if (mayDiscard()) dialog.close();
}

document.addEventListener("click", (event) => event.target.closest("[data-close]") && dismiss(event));
// The key itself, since a browser lets a second Escape close the dialog without a `cancel` event.
document.addEventListener("keydown", (event) => dialog.open && event.key === "Escape" && !event.isComposing && dismiss(event));
dialog.addEventListener("cancel", (event) => event.target === dialog && dismiss(event)); // a file input has one too
addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());
document.addEventListener("saved", () => dialog.close());

document.addEventListener("htmx:configRequest", ({ detail }) => (detail.headers["X-CSRFToken"] = csrfToken()));
document.addEventListener("htmx:sendError", () => report("unreachable"));
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { status, responseURL: url } = event.detail.xhr;
  const trouble = troubleOf({ status, url });
  report(trouble);
  if (trouble) event.preventDefault();
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== dialog) return;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0; // its first lines say what it is, wherever the focus went
});
