// A session's log as the slices that the plugin API takes.
//
// A log is a list of `[position, row]`, whose positions are whole numbers that never fall. A cursor is a position times
// PIECES, plus the pieces of that position's text that were sent, since one row can be larger than a slice.

const SLICE_CHARS = 300_000; // at most 900 kB of UTF-8
const PIECES = 1000;

export const positionOf = (cursor) => Math.floor(cursor / PIECES);

// Yields `{from, to, text, more}` for the rows from the cursor's position on. The last has no `more`, and may be empty.
export function* slices(log, cursor) {
  let slice = { from: cursor, to: cursor, text: "" };
  for (const [to, piece] of pieces(log)) {
    if (to <= cursor) continue;
    if (slice.text.length + piece.length > SLICE_CHARS) {
      yield { ...slice, more: true };
      slice = { from: slice.to, text: "" };
    }
    slice = { from: slice.from, to, text: slice.text + piece };
  }
  yield slice;
}

function* pieces(log) {
  let text = "";
  for (const [i, [position, row]] of log.entries()) {
    text += `${JSON.stringify(row)}\n`;
    if (log[i + 1]?.[0] === position) continue;
    text = text.replace(/[\ud800-\udfff]/g, (half) => `\\u${half.charCodeAt(0).toString(16)}`); // so that no cut splits an emoji
    for (let n = 1; text; n++) {
      const piece = text.slice(0, SLICE_CHARS);
      text = text.slice(SLICE_CHARS);
      yield [position * PIECES + (text ? n : PIECES), piece];
    }
  }
}
