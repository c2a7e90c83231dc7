// Holds the order of the session list while someone may be about to press a row's button, or is reading its receipt.
// A finger gives no warning before it lands, so on a touch screen the order always holds.

const CHECK_MS = 300;

let waiting;
let choices = location.search;
let byTouch = matchMedia("(hover: none)").matches;

function isInUse(list) {
  const showsReceipt = (button) => button.shadowRoot?.querySelector(":popover-open");
  return byTouch || list.matches(":hover, :focus-within") || [...list.querySelectorAll("turnleaf-button")].some(showsReceipt);
}

/** Give a fresh page the rows of this one, in their order, and new sessions below. `release` is called once they may move. */
export function holdOrder(fresh, release) {
  const [list, next] = [document, fresh].map((page) => page.getElementById("rows"));
  clearInterval(waiting);
  const isRefiltered = choices !== location.search;
  choices = location.search;
  if (!list?.children.length || !next || isRefiltered || !isInUse(list)) return;
  const order = (rows) => [...rows.children].map((row) => row.id).join();
  fresh.getElementById("held").hidden = order(list) === order(next);
  const added = [...next.querySelectorAll("[data-session]")].filter((row) => !document.getElementById(row.id));
  if (added.length && !document.getElementById("added")) added.unshift(fresh.querySelector("#added-heading").content.firstElementChild);
  next.replaceChildren(...[...list.children].map((row) => fresh.getElementById(row.id) ?? row.cloneNode(true)), ...added);
  waiting = setInterval(() => {
    if (isInUse(list)) return;
    clearInterval(waiting);
    release();
  }, CHECK_MS);
}

for (const type of ["pointerdown", "pointermove"]) {
  document.addEventListener(type, ({ pointerType }) => (byTouch = pointerType === "touch"), true);
}
