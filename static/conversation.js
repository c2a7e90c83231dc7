// The conversation's pane. It follows a running session only while nobody is reading it.

const NEAR_PX = 24;

const pane = () => document.querySelector("#pane");
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX;
const asked = new URLSearchParams(location.search);

let follows = !["seq", "from", "at"].some((key) => asked.has(key)); // until the reader scrolls up or opens a fold
let drawn = pane(); // a search takes its place for a while
let place; // what the reader had before them: the page's first row, and the one at the top with its offset

const rows = (box) => [...box.querySelectorAll("#lines > .event")];
const seqOf = (row) => Number(row.id.slice(1));
const offsetOf = (row, box) => row.getBoundingClientRect().top - box.getBoundingClientRect().top;

function notePlace(box) {
  follows = isAtEnd(box) && "newest" in box.dataset;
  const top = rows(box).find((row) => offsetOf(row, box) + row.offsetHeight > NEAR_PX);
  place = top && !follows ? { first: box.dataset.first, seq: seqOf(top), offset: offsetOf(top, box) } : undefined;
}

/** Scroll to an event's row, or to the nearest one before it that this view has. */
function returnTo({ seq, offset = 0 }) {
  const box = pane();
  const row = box && rows(box).findLast((each) => seqOf(each) <= seq);
  if (row) box.scrollTop += offsetOf(row, box) - offset;
}

function isBeingRead(box) {
  const selection = getSelection();
  return !follows || box.matches(":hover") || (!selection.isCollapsed && box.contains(selection.anchorNode));
}

/** The address to draw the page from. For a reader it names the first row, so that none goes from above them. */
export function heldAddress() {
  const [box, address] = [pane(), new URL(location.href)];
  const first = box ? isBeingRead(box) && box.dataset.first : place?.first;
  if (first) address.searchParams.set("from", first);
  return address.href;
}

export function follow() {
  const box = pane();
  if (box !== drawn && place) returnTo(place);
  else if (box && "newest" in box.dataset && (box !== drawn || !isBeingRead(box))) toEnd(box);
  drawn = box;
}

function toEnd(box) {
  for (const each of [box, document.querySelector("#outline")]) each.scrollTop = each.scrollHeight;
}

function showWanted() {
  if (asked.has("at")) return returnTo({ seq: Number(asked.get("at")), offset: asked.has("from") ? pane()?.clientHeight / 2 : 0 });
  const wanted = pane()?.querySelector(".wanted");
  if (!wanted) return;
  const marks = [...wanted.querySelectorAll("mark")];
  const mark = marks[wanted.dataset.marksBefore] ?? marks.at(-1);
  (mark ?? wanted).scrollIntoView({ block: mark ? "center" : "start" });
  document.querySelector("#transcript").scrollIntoView();
}

function jump(event) {
  if (event.target.closest("#pane summary")) follows = false;
  const [link, box] = [event.target.closest("a"), pane()];
  if (link?.matches(".tabs a") && place) link.search += `${link.search ? "&" : ""}at=${place.seq}`;
  const name = link?.dataset.jump;
  const row = name && document.getElementById(name);
  if (event.ctrlKey || event.metaKey || !(row || name === "end")) return; // then the link leads to its page
  event.preventDefault();
  follows = !row;
  if (row) box.scrollTop += offsetOf(row, box);
  else if ("newest" in box.dataset) toEnd(box);
  else {
    history.replaceState(null, "", link.href); // which may be the address that the page has already
    location.reload();
  }
}

document.addEventListener("click", jump);
document.addEventListener("scroll", ({ target }) => target === pane() && notePlace(target), true);
addEventListener("load", () => requestAnimationFrame(showWanted)); // after the browser's own jump to the fragment
if (pane() && follows) toEnd(pane());
