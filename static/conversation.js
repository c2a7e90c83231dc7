// The conversation's pane. It follows a running session only while nobody is reading it.

const NEAR_PX = 24;

const pane = () => document.querySelector("#pane");
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX;
const isPlaced = () => ["seq", "from"].some((key) => new URLSearchParams(location.search).has(key));

let follows = !isPlaced(); // until the reader scrolls up or opens a fold

function isBeingRead(box) {
  const selection = getSelection();
  return !follows || box.matches(":hover") || (!selection.isCollapsed && box.contains(selection.anchorNode));
}

/** The address to draw the page from. For a reader it names the first row, so that none goes from above them. */
export function heldAddress() {
  const [box, address] = [pane(), new URL(location.href)];
  if (box?.dataset.first && isBeingRead(box)) address.searchParams.set("from", box.dataset.first);
  return address.href;
}

export function follow() {
  const box = pane();
  if (box && "newest" in box.dataset && !isBeingRead(box)) toEnd(box);
}

function toEnd(box) {
  for (const each of [box, document.querySelector("#outline")]) each.scrollTop = each.scrollHeight;
}

function showWanted() {
  const wanted = pane()?.querySelector(".wanted");
  if (!wanted) return;
  const marks = [...wanted.querySelectorAll("mark")];
  const mark = marks[wanted.dataset.marksBefore] ?? marks.at(-1);
  (mark ?? wanted).scrollIntoView({ block: mark ? "center" : "start" });
  document.querySelector("#transcript").scrollIntoView();
}

function jump(event) {
  if (event.target.closest("#pane summary")) follows = false;
  const [name, box] = [event.target.closest("[data-jump]")?.dataset.jump, pane()];
  const row = name && document.getElementById(name);
  if (event.ctrlKey || event.metaKey || !(row || name === "end")) return; // then the link leads to its page
  event.preventDefault();
  follows = !row;
  if (row) box.scrollTop += row.getBoundingClientRect().top - box.getBoundingClientRect().top;
  else toEnd(box);
}

document.addEventListener("click", jump);
document.addEventListener("scroll", ({ target }) => target === pane() && (follows = isAtEnd(target)), true);
addEventListener("load", () => requestAnimationFrame(showWanted)); // after the browser's own jump to the fragment
if (pane() && follows) toEnd(pane());
