// Holds the order of the session list while someone may be about to press a row's button, or is reading its receipt.

const CHECK_MS = 300;

let waiting;
let choices = location.search;

function isInUse(list) {
  const showsReceipt = (button) => button.shadowRoot?.querySelector(":popover-open");
  return list.matches(":hover, :focus-within") || [...list.querySelectorAll("turnleaf-button")].some(showsReceipt);
}

/** Give a fresh page the rows of this one, in their order. `release` is called once they may move. */
export function holdOrder(fresh, release) {
  const [list, next] = [document, fresh].map((page) => page.getElementById("rows"));
  clearInterval(waiting);
  const isRefiltered = choices !== location.search;
  choices = location.search;
  if (!list || !next || isRefiltered || !isInUse(list)) return;
  const order = (rows) => [...rows.children].map((row) => row.id).join();
  fresh.getElementById("held").hidden = order(list) === order(next);
  next.replaceChildren(...[...list.children].map((row) => fresh.getElementById(row.id) ?? row.cloneNode(true)));
  waiting = setInterval(() => {
    if (isInUse(list)) return;
    clearInterval(waiting);
    release();
  }, CHECK_MS);
}
