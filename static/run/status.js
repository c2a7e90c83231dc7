// The meter and the notices of a session, for the agents whose terminals a plugin can write to.

import { readFileSync } from "node:fs";
import { join } from "node:path";

const WAIT_MS = 2000;
const shown = (globalThis[Symbol.for("turnleaf.shown")] ??= new Set()); // an agent may load this file twice

// Gives the meter's line, and the notices that no call has given yet.
export async function status(sessionId) {
  try {
    const { TURNLEAF_HOME: home, TURNLEAF_SERVER: team, TURNLEAF_KEY: key, TURNLEAF_TOKEN: given } = process.env;
    const read = (file) => readFileSync(join(home, file), "utf8").trim();
    const server = team || JSON.parse(read("server.json")).url;
    const response = await fetch(`${server}/api/status-line?${new URLSearchParams({ sessionId })}`, {
      headers: { authorization: `Bearer ${key || (team ? "" : given || read("token"))}` },
      signal: AbortSignal.timeout(WAIT_MS),
    });
    if (!response.ok) return { line: `Turnleaf · no meter (the server answered ${response.status})`, notices: [] };
    const { line, notices } = await response.json();
    const isNew = ({ id }) => !shown.has(`${sessionId} ${id}`) && shown.add(`${sessionId} ${id}`);
    return { line, notices: notices.filter(isNew).map(({ text }) => `Turnleaf ${text}`) };
  } catch {
    return { line: "Turnleaf · waiting for the server", notices: [] };
  }
}
