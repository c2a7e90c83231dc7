// opencode's terminal does not send a command that it does not know, so this makes Turnleaf's known.

import { reroute } from "./reroute.js";

const COMMANDS = {
  "smart-compact": { description: "Archive this context window and open a fresh one", template: "::smart-compact $ARGUMENTS" },
  turnleaf: { description: "Show how full the window is, or pin, unpin, undo, budget, continue", template: "::turnleaf $ARGUMENTS" },
  rescue: { description: "Make a stuck session fit its window, or show its status", template: "::rescue $ARGUMENTS" },
  "rescue-status": { description: "Show whether this session fits its window", template: "::rescue-status" },
};

export async function Turnleaf() {
  reroute();
  return {
    async config(config) {
      config.command = { ...COMMANDS, ...config.command };
    },
  };
}
