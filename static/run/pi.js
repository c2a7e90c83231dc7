// pi does not tell a provider its session's id, so this does. It also puts the meter into pi's footer.

import { fileURLToPath } from "node:url";
import { reroute } from "./reroute.js";
import { status } from "./status.js";

const COMMANDS = fileURLToPath(new URL("claude/commands", import.meta.url)); // pi reads the same format

export default function (pi) {
  pi.on("resources_discover", () => ({ promptPaths: [COMMANDS] }));
  pi.on("session_start", (_, context) => {
    const id = context.sessionManager.getSessionId();
    // With --print, pi ends without the answer if it has to compact and send a request again.
    const cue = context.hasUI ? { "x-turnleaf-compacts-on": "overflow" } : {};
    reroute(() => ({ "x-pi-session-id": id, ...cue }));
    return show(context, { withNotices: false });
  });
  pi.on("agent_start", (_, context) => show(context, { withNotices: false }));
  pi.on("turn_end", (_, context) => show(context, { withNotices: true }));

  // In mid-turn pi asks for two summaries and joins them, which would give the model its anchor twice.
  pi.on("session_before_compact", ({ preparation }) => {
    preparation.messagesToSummarize.push(...preparation.turnPrefixMessages.splice(0));
  });
}

async function show({ hasUI, ui, sessionManager }, { withNotices }) {
  if (!hasUI) return;
  const { line, notices } = await status(sessionManager.getSessionId());
  ui.setStatus("turnleaf", line);
  if (withNotices && notices.length) ui.notify(notices.join("\n"), "info");
}
