// Reading Claude Code's transcript in slices, and knowing how far it lags behind the conversation.

const SLICE_BYTES = 1_000_000; // the most that the server takes
const OVERLAP_BYTES = 200; // read again, to notice a rewritten file and a row's id that a slice has cut

export class Log {
  path = "";
  exists = false;
  #id = "";
  #cursor = 0;
  #ending = null; // the text just before the cursor, if it was read here
  #awaitedRow = null;
  #awaitedReply = null;
  #isRequesting = false;
  #isReplying = false; // a reply has begun, and more of its rows may come

  beginRequest() {
    this.#isRequesting = true;
  }

  endRequest() {
    this.#isRequesting = this.#isReplying = false;
  }

  /** Note a row that Claude Code is about to write. It does so some 100 ms later. */
  expect(uuid, { isReply }) {
    this.#awaitedRow = uuid;
    if (isReply) [this.#awaitedReply, this.#isReplying] = [uuid, this.#isRequesting];
  }

  get hasEveryRow() {
    return !this.#awaitedRow;
  }

  get hasWholeReplies() {
    return !this.#awaitedReply && !this.#isReplying;
  }

  /** Read what follows the cursor, as the API's `log`. */
  async next(host) {
    const from = this.#cursor;
    const overlap = Math.min(from, OVERLAP_BYTES);
    const bytes = await this.#read(host, from - overlap, overlap + SLICE_BYTES);
    if (!bytes) return { from, to: from, text: "", id: this.#id };
    const before = decode(bytes.subarray(0, overlap));
    if (bytes.length < overlap || (this.#ending?.at === from && this.#ending.text !== before)) {
      // Claude Code takes the rows of a failed attempt out of the file again.
      [this.#id, this.#cursor, this.#ending] = [`${Date.now()}`, 0, null];
      return this.next(host);
    }
    const more = bytes.length === overlap + SLICE_BYTES;
    const end = more ? characterStart(bytes, bytes.length - 1) : Math.max(overlap, bytes.lastIndexOf(0x0a) + 1);
    const to = from + end - overlap;
    const text = decode(bytes.subarray(overlap, end));
    this.#ending = { at: to, text: decode(bytes.subarray(end - Math.min(to, OVERLAP_BYTES), end)) };
    this.#tickOff(before + text);
    return { from, to, text, more, id: this.#id };
  }

  /** Go on from where the server says that it stands, which is 0 again after its restart. */
  moveTo(cursor) {
    this.#cursor = cursor;
  }

  async #read(host, offset, length) {
    const file = await host.read(this.path, { as: "bytes", offset, length }).catch(() => null);
    this.exists = Boolean(file);
    return file && Uint8Array.fromBase64(file.base64);
  }

  #tickOff(text) {
    const has = (uuid) => uuid && text.includes(`"uuid":"${uuid}"`);
    if (has(this.#awaitedRow)) this.#awaitedRow = this.#awaitedReply = null;
    if (has(this.#awaitedReply)) this.#awaitedReply = null;
  }
}

function decode(bytes) {
  return new TextDecoder().decode(bytes);
}

function characterStart(bytes, at) {
  while ((bytes[at] & 0xc0) === 0x80) at -= 1;
  return at;
}
