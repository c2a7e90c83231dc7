// Turning a window, as the server describes it, into the messages that Claude Code goes on with.

export const OPENING = /^\[smart-compact rollover\] Context window #(\d+) opened/;
const OUR_COMMAND = /^<command-name>\/(?:smart-compact|turnleaf|rescue(?:-status)?)<|^<local-command-stdout>turnleaf: /;

/** A message with its `handle` stays whole. One without is rebuilt from its text, so that its images go. */
export function messagesOf(window, history, { withoutMedia }) {
  const said = history.filter((message) => !isThought(message) && !isError(message));
  const tail = said.slice(tailStart(window, said)).filter(({ text }) => !OPENING.test(text) && !OUR_COMMAND.test(text));
  const kept = withoutMedia ? tail.map(({ handle, ...rest }) => rest).filter(hasContent) : tail;
  return [{ role: "user", text: window.text, toolUses: [] }, ...kept];
}

/** Name the newest reply, by its last call's id or the end of its text. After a rewind the log does not end with it. */
export function lastReplyIn(history) {
  const reply = history.findLast((message) => isReply(message) && hasContent(message) && !isError(message));
  return reply?.toolUses.at(-1)?.tool_use_id ?? reply?.text.slice(-100).toWellFormed();
}

export function isReply(message) {
  return message.role === "assistant";
}

// Each block of a reply is a message of its own.
function tailStart({ keep, callId }, messages) {
  if (keep === "nothing") return messages.length;
  const replyAround = (at) => messages.findLastIndex((each, i) => i < at && !isReply(each)) + 1;
  const call = messages.findLastIndex((each) => each.toolUses.some((use) => use.tool_use_id === callId));
  if (keep === "call" && call >= 0) return replyAround(call);
  const last = messages.findLastIndex(isReply);
  return messages.slice(last + 1).some((each) => each.toolResults?.length) ? replyAround(last) : last + 1;
}

function hasContent(message) {
  return Boolean(message.text || message.toolUses.length || message.toolResults?.length);
}

// A provider refuses a thought whose history has changed.
function isThought(message) {
  return isReply(message) && !hasContent(message);
}

// Claude Code holds these as replies, and never sends them.
function isError(message) {
  return isReply(message) && message.text.startsWith("API Error");
}
