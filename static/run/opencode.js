// opencode's terminal does not send a command that it does not know, so this makes Turnleaf's known.
// The meter is a toast at the end of each turn, and so is each notice.

import { reroute } from "./reroute.js";
import { status } from "./status.js";

const COMMANDS = {
  "smart-compact": { description: "Archive this context window and open a fresh one", template: "::smart-compact $ARGUMENTS" },
  turnleaf: { description: "Show how full the window is, or pin, unpin, undo, budget, continue", template: "::turnleaf $ARGUMENTS" },
  rescue: { description: "Make a stuck session fit its window, or show its status", template: "::rescue $ARGUMENTS" },
  "rescue-status": { description: "Show whether this session fits its window", template: "::rescue-status" },
};

export async function Turnleaf({ client }) {
  // `opencode run` ends with a failure's status after an overflow, although it has compacted and carried on.
  reroute(() => (process.argv.includes("run") ? {} : { "x-turnleaf-compacts-on": "overflow" }));

  async function show(sessionId, { withMeter }) {
    const { line, notices } = await status(sessionId);
    const message = [...notices, ...(withMeter ? [line] : [])].join("\n");
    if (message) await client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  }

  return {
    async config(config) {
      config.command = { ...COMMANDS, ...config.command };
    },
    async "chat.message"({ sessionID }) {
      await status(sessionID); // what happened before this turn is no news
    },
    async event({ event: { type, properties } }) {
      if (type === "session.idle") await show(properties.sessionID, { withMeter: true });
      if (properties?.part?.type === "step-finish") await show(properties.part.sessionID, { withMeter: false });
    },
  };
}
