// Holds the order of the session list while someone may be about to press a row's button, or is reading its receipt.

const CHECK_MS = 300;

let waiting;

function isInUse(list) {
  const showsReceipt = (button) => button.shadowRoot?.querySelector(":popover-open");
  return list.matches(":hover, :focus-within") || [...list.querySelectorAll("turnleaf-button")].some(showsReceipt);
}

/** Give a fresh page the rows of this one, in their order. `release` is called once they may move. */
export function holdOrder(fresh, release) {
  const [list, next] = [document, fresh].map((page) => page.getElementById("rows"));
  clearInterval(waiting);
  if (!list || !next || !isInUse(list)) return;
  next.replaceChildren(...[...list.children].map((row) => fresh.getElementById(row.id) ?? row.cloneNode(true)));
  waiting = setInterval(() => {
    if (isInUse(list)) return;
    clearInterval(waiting);
    release();
  }, CHECK_MS);
}
