// Turnleaf inside Claude Code. The server holds every rule, and these hooks carry out what it answers.
//
// Claude Code lets `$` be passed only to functions of this file, so the other modules get `hostOf($)`.

import { Loop } from "./loop.js";
import { Outage, Server } from "./server.js";
import { OPENING, isReply, lastReplyIn, messagesOf } from "./window.js";

const TOOL_PREFIX = "mcp__turnleaf__";
const BRIEFING = "turnleaf";
const HELLO_MS = 2000;
const STEP_MS = 1000; // a later answer counts for the next request
const POLL_MS = 1000;
const PLAN_FILE = { plugin: "turnleaf", key: "planFile" };
const MODE = { plugin: "engine", key: "mode" };
const MEANWHILE = "Claude Code works on and compacts by itself, and the archive catches up later.";

let loading, server, main, forced, outage;
let offer = { briefing: "", tools: [], commands: [] };
let isGreeted = false;
let isInteractive = false;
const subAgents = new Map();
const withTools = new Set(); // the sub-agents that were offered Turnleaf's tools
const receipts = new Map(); // by a window's text
const inputs = new Map(); // by call id, since `tool.call` hides an argument that is named `tool`
const told = new Set();

export function register(on) {
  on("session.start", start);
  on("session.end", end);
  on("prompt.context", addBriefing);
  on("prompt.attachment", { type: "context_sections" }, withholdBriefing);
  on("prompt.attachment", { type: "plan_mode" }, notePlanFile);
  on("tool.offer", { tool: "mcp__turnleaf__ctx_history" }, noteOffer);
  on("prompt.submit", submit);
  on("turn.start", startTurn);
  on("turn.step", request);
  on("session.append", { door: ["prompt", "response", "tool-result"] }, noteRow);
  on("classic.PostToolBatch", afterTools);
  on("classic.StopFailure", afterRefusal);
  on("turn.complete", endTurn);
  on("session.compact", compact);
  on("tool.call", { tool: /^mcp__turnleaf__/ }, runTool);
  on("command.run", runCommand);
  on("ui.render", { component: "AbovePrompt" }, drawMeter);
  on("ui.render", { component: "UserMessage" }, foldAnchor);
}

// Starting and ending

function hostOf($) {
  return {
    read: (path, options) => $.fs.read(path, options),
    fetch: (url, request) => $.http.fetch(url, request),
    run: (command, options) => $.process.run(command, options),
    sleep: (ms) => $.clock.sleep(ms),
  };
}

/** Read the variables of `turnleaf run`, or else those that `turnleaf setup` wrote beside the plugin. */
async function variablesOf($) {
  const isRun = Boolean(await $.env.get("TURNLEAF_CONNECT"));
  const saved = isRun ? {} : JSON.parse(await $.fs.read(`${$.plugin.root}/variables.json`).catch(() => "{}"));
  return {
    home: saved.TURNLEAF_HOME ?? (await $.env.get("TURNLEAF_HOME")),
    start: JSON.parse(saved.TURNLEAF_CONNECT ?? (await $.env.get("TURNLEAF_CONNECT")) ?? "{}").start,
    server: saved.TURNLEAF_SERVER ?? (await $.env.get("TURNLEAF_SERVER")),
    key: saved.TURNLEAF_KEY ?? (await $.env.get("TURNLEAF_KEY")),
    token: await $.env.get("TURNLEAF_TOKEN"),
    budget: (await $.env.get("TURNLEAF_BUDGET")) ?? saved.TURNLEAF_BUDGET,
    from: await $.env.get("TURNLEAF_FROM"),
    project: await $.env.get("TURNLEAF_PROJECT"),
    baseUrl: await $.env.get("TURNLEAF_BASE_URL"),
  };
}

/** Make ready, once. It leaves `server` unset if the plugin is to do nothing. */
async function load($) {
  if ((await $.env.get("TURNLEAF_OFF")) === "1") return;
  server = new Server(await variablesOf($));
  // The last offer keeps the tools, and so the prompt cache, while the server is down.
  if (!(await greet($))) offer = (await $.store.get("offer")) ?? offer;
}

async function greet($) {
  const hello = { toolPrefix: TOOL_PREFIX, agentVersion: (await $.session.version()).version };
  const answer = await server.post(hostOf($), "hello", hello, HELLO_MS).catch(() => null);
  if (answer) await $.store.set("offer", (offer = answer));
  return (isGreeted = Boolean(answer));
}

async function announce($) {
  for (const { name, description, inputSchema } of offer.tools) {
    await $.tool.register({ name, description, inputSchema, isDeferred: false });
  }
  for (const { name, description, arguments: argumentHint } of offer.commands) {
    await $.command.register({ name, description, ...(argumentHint && { argumentHint }) });
  }
}

async function start($, e, next) {
  await (loading ??= load($));
  if (server) {
    isInteractive = e.isInteractive;
    await announce($);
    await locate($);
    $.clock.every(POLL_MS, () => poll($));
    await revive($);
  }
  return next(e);
}

async function end($, e, next) {
  if (main && !server.isDown) await Promise.all(loops().map((loop) => loop.flush(hostOf($)).catch(() => {})));
  return next(e);
}

/** Start the server if it is down. Only requests that go through it have to wait for that. */
async function revive($) {
  if (!server.isDown) return;
  const started = server.start(hostOf($));
  if (main.baseUrl?.includes("/to/")) await started;
}

/** Bring the main loop up to date, since /clear, /resume, /model and a project's settings all change it. */
async function locate($) {
  const { budget, from, project, baseUrl } = server.variables;
  if (baseUrl) await $.env.set("ANTHROPIC_BASE_URL", baseUrl); // the user's own --settings left no other way
  const session = await $.session.id();
  if (session !== main?.session) {
    const continues = main ? undefined : from;
    main = new Loop(server, session);
    main.facts = { continues, budget: budget ? Number(budget) : undefined };
  }
  const loop = main;
  loop.hasBegun ||= (await $.session.messages({ last: 20 })).some((each) => isReply(each) || OPENING.test(each.text));
  loop.log.path = (await $.session.info()).transcriptPath;
  loop.baseUrl = await $.env.get("ANTHROPIC_BASE_URL");
  loop.facts.provider = loop.baseUrl?.includes("/to/") ? undefined : loop.baseUrl;
  loop.facts.project = project;
  loop.facts.folder = await $.session.root();
  loop.facts.toolPrefix = offer.tools.length ? TOOL_PREFIX : null;
  return loop;
}

function loops() {
  return [main, ...subAgents.values()];
}

/** Find the loop that an event is of. Those that Claude Code runs for itself have none. */
function loopOf(agentId) {
  return agentId ? subAgents.get(agentId) : main;
}

function addSubAgent(agentId) {
  const loop = new Loop(server, `${main.session}:${agentId}`, agentId);
  const { project, folder, budget, provider } = main.facts;
  loop.facts = { project, folder, budget, provider, parent: main.session, toolPrefix: withTools.has(agentId) ? TOOL_PREFIX : null };
  loop.baseUrl = main.baseUrl;
  loop.log.path = `${main.log.path.replace(/\.jsonl$/, "")}/subagents/agent-${agentId}.jsonl`;
  subAgents.set(agentId, loop);
}

// Talking to the server

/** Make a call and show its notices. Null if the server did not answer, which the person is told once. */
async function ask($, loop, route, fields) {
  const shown = JSON.stringify([outage, loop.answer?.line, loop.button]);
  let answer = null;
  try {
    answer = await loop.call(hostOf($), route, fields);
    outage = null;
    for (const notice of answer.notices) if (loop.deliver(notice)) $.ui.log(notice.text);
  } catch (error) {
    if (!(error instanceof Outage)) throw error;
    outage = error.message;
    if (!told.has(outage)) $.ui.log(`Paused, since ${outage}. ${MEANWHILE}`);
    told.add(outage);
  }
  if (shown !== JSON.stringify([outage, loop.answer?.line, loop.button])) $.ui.invalidate("ui.render");
  return answer;
}

/** Keep the archive and the meter current, and take up a click on the dashboard. */
async function poll($) {
  await locate($);
  for (const loop of loops().filter((each) => !each.isBusy)) {
    // Whether the button is lit takes the server a plan, so it is asked only when that may have changed.
    const state = JSON.stringify([loop.answer?.windowNo, loop.isWorking, loop.button?.enabled || loop.answer?.line]);
    const button = isInteractive && loop === main && state !== loop.buttonState;
    if (!(await ask($, loop, "sync", { button }))) return;
    loop.buttonState = state;
    if (loop.agentId && !loop.isWorking && loop.log.hasEveryRow) subAgents.delete(loop.agentId);
  }
  if (!isGreeted && (await greet($))) await announce($);
  await compactIfIdle($);
}

// What the model is given

async function addBriefing($, e, next) {
  await (loading ??= load($));
  const context = await next(e);
  return offer.briefing ? { ...context, blocks: [...context.blocks, { name: BRIEFING, text: offer.briefing }] } : context;
}

/** Keep the briefing from a sub-agent that lacks the tools it names. */
async function withholdBriefing($, e, next) {
  const attachment = await next(e);
  if (!e.agentId || withTools.has(e.agentId) || !offer.briefing || !attachment.text) return attachment;
  const rest = attachment.text.replace(`# ${BRIEFING}\n${offer.briefing}`, "");
  return { text: /^# /m.test(rest) ? rest : null };
}

async function noteOffer($, e, next) {
  const result = await next(e);
  if (e.agentId && result.isOffered) withTools.add(e.agentId);
  return result;
}

async function notePlanFile($, e, next) {
  const path = e.detail?.planFilePath;
  if (server && path && !e.agentId) await $.state.set(PLAN_FILE, path, { lasts: "transcript" });
  return next(e);
}

async function runTool($, e, next) {
  const tool = offer.tools.find(({ name }) => e.tool === TOOL_PREFIX + name);
  if (!tool) return next(e);
  const { tool: _, tool_use_id: id, agentId, requestMeta, ...given } = e;
  const answer = await ask($, loopOf(agentId) ?? main, "tool", { name: tool.name, arguments: inputs.get(id) ?? given });
  inputs.delete(id);
  return { result: answer?.text ?? `Error: Turnleaf is paused, since ${outage}. Go on without this tool.` };
}

// A turn

async function submit($, e, next) {
  if (!server) return next(e);
  const loop = await locate($);
  await revive($);
  if (e.text.startsWith("::")) {
    const answer = await command($, e.text);
    if (answer && answer.ok !== null) return { drop: answer.receipt };
  }
  if (!e.turnId) {
    loop.newChars += e.text.length;
    await step($, loop);
    await forceIfDue($, loop);
  }
  return next(e);
}

async function startTurn($, e, next) {
  if (!main) return next(e);
  if (e.agentId && !subAgents.has(e.agentId)) addSubAgent(e.agentId);
  Object.assign(loopOf(e.agentId), { hasBegun: true, isWorking: true });
  if (e.agentId) await step($, loopOf(e.agentId));
  return next(e);
}

async function afterTools($, e, next) {
  const result = await next(e);
  const loop = loopOf(e.agent_id);
  if (loop) {
    for (const { tool_response: response } of e.tool_calls) loop.newChars += textLength(response);
    await step($, loop);
    await forceIfDue($, loop);
  }
  return result;
}

function textLength(content) {
  if (Array.isArray(content)) return content.reduce((sum, block) => sum + textLength(block?.text), 0);
  return typeof content === "string" ? content.length : 0;
}

/** Ask what is due before a loop's next request, and hand the model its reminders. */
async function step($, loop) {
  if (loop.hasStepped || server.isDown) return;
  loop.hasStepped = true;
  const done = askStep($, loop).finally(() => (loop.isLate = false));
  if (loop.isLate) return;
  loop.isLate = true;
  await Promise.race([done, $.clock.sleep(STEP_MS)]);
}

async function askStep($, loop) {
  const answer = await ask($, loop, "step", { usedTokens: loop.usedTokens, newChars: loop.newChars });
  loop.due = answer?.rollover;
  for (const reminder of answer?.reminders ?? []) {
    const message = { type: "user", content: [{ type: "text", text: reminder.text }] };
    if (loop.deliver(reminder)) await $.session.append({ message, agentId: loop.agentId }).catch(() => {});
  }
}

async function* request($, e, next) {
  const loop = loopOf(e.agentId);
  if (!loop) return yield* next(e);
  if (forced?.loop === loop) await stopForcing($); // automatic compaction is off, so the rollover waits for the turn's end
  if (loop.facts.model !== e.model) await noteModel($, loop, e.model);
  await step($, loop);
  loop.hasStepped = loop.hasTriedIdle = false;
  loop.log.beginRequest();
  try {
    const reply = yield* next(e);
    loop.replied(reply.usage);
    return reply;
  } finally {
    loop.log.endRequest();
  }
}

async function noteModel($, loop, model) {
  loop.facts.model = model;
  if (model !== main.facts.model) return;
  if (loop === main) {
    const { context } = await $.session.usage({ breakdown: "summary" });
    main.limits = { windowTokens: context.window, compactsAt: context.breakdown?.autoCompactThreshold };
  }
  Object.assign(loop.facts, main.limits);
}

function noteRow($, e, next) {
  const loop = loopOf(e.agentId);
  // The /compact that this plugin runs is written only after the compaction, which must not wait for it.
  if (loop && !loop.isAsking) loop.log.expect(e.uuid, { isReply: e.door === "response" });
  for (const block of e.message.content) if (block.name?.startsWith(TOOL_PREFIX)) inputs.set(block.id, block.input);
  return next(e);
}

async function endTurn($, e, next) {
  const loop = loopOf(e.agentId);
  if (loop) {
    loop.isWorking = loop.hasStepped = false;
    if (forced?.loop === loop) await stopForcing($);
    if (!server.isDown) $.session.waitUntil(loop.flush(hostOf($)).catch(() => {}));
  }
  return next(e);
}

/** Offer a way out once a provider has refused two turns in a row. Claude Code often mends the first by itself. */
async function afterRefusal($, e, next) {
  if (main && !e.agent_id && ["invalid_request", "unknown"].includes(e.error)) {
    const isStuck = Boolean(main.refusal);
    main.refusal = e.error_details ?? e.last_assistant_message ?? e.error;
    if (isStuck) $.clock.after(0, () => leaveRefusal($, main));
  }
  return next(e);
}

async function leaveRefusal($, loop) {
  const answer = await askForWindow($, loop, { trigger: "refused", text: loop.refusal });
  if (answer?.action !== "open") return;
  loop.ready = answer;
  await runCompact($, loop);
}

// Rolling over

/** Have Claude Code compact before the loop's next request, by lowering its threshold until then. */
async function forceIfDue($, loop) {
  if (!loop.due || forced || !loop.mayCompactNow || !(loop.log.exists || loop.facts.gateway)) return;
  forced = { loop };
  forced.usersOwn = await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE");
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "0.001");
}

async function stopForcing($) {
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", forced.usersOwn);
  forced = null;
}

async function compactIfIdle($) {
  if ((main.due || main.answer?.rollover) && !main.isWorking && !main.hasStepped && !main.hasTriedIdle) {
    await runCompact($, main);
  }
}

// `$.session.compact()` would pass this plugin's own hook by, and have the model summarise.
async function runCompact($, loop) {
  loop.hasTriedIdle = loop.isAsking = true;
  await $.command.run({ command: "compact" }).catch(() => {});
  loop.isAsking = false;
}

async function compact($, e, next) {
  const loop = loopOf(e.agentId);
  if (e.trigger === "precompute") return loop && !server.isDown ? { skip: "Turnleaf needs no summary." } : next(e);
  const isForced = Boolean(forced) && e.trigger === "auto" && !loop?.hasFailed;
  if (isForced && forced.loop !== loop) return { skip: "Turnleaf is opening a window for another agent." };
  if (!loop) return next(e);
  if (forced?.loop === loop) await stopForcing($);

  const isOurs = isForced || loop.isAsking;
  const withoutMedia = Boolean(loop.refusal);
  const cause = loop.hasFailed && e.trigger === "auto" ? "overflow" : e.trigger === "auto" ? "auto" : "manual";
  const asked = { trigger: isOurs ? "due" : cause, text: e.instructions, lastReply: lastReplyIn(e.messages) };
  const answer = loop.ready ?? (await askForWindow($, loop, asked));
  loop.ready = loop.due = null;
  if (answer?.action === "skip" || (isOurs && answer?.action !== "open")) {
    return { skip: answer?.receipt || "Turnleaf could not open a window, so the conversation stays as it is." };
  }
  loop.compacted({ automatically: e.trigger === "auto" });
  if (answer?.action !== "open") return next(e);

  receipts.set(answer.window.text, answer.receipt);
  return { messages: messagesOf(answer.window, e.messages, { withoutMedia }) };
}

/** Ask for a window. Null unless the server has archived all that it would replace. */
async function askForWindow($, loop, fields) {
  await loop.flush(hostOf($)).catch(() => {});
  if (server.isDown || !loop.isArchived) return null;
  return ask($, loop, "compact", { ...fields, facts: await liveFacts($, loop) });
}

/** Gather what Claude Code's own compaction would announce, and no log can tell. */
async function liveFacts($, loop) {
  const agents = (await $.agent.list()).filter((each) => each.status === "running" && each.parentId === loop.agentId);
  const planFile = loop.agentId ? undefined : (await $.state.get(PLAN_FILE)).value;
  return {
    agents: agents.map(({ id, description }) => ({ id, description })),
    planMode: (await $.state.get(MODE)).value === "plan",
    planFile,
    plan: planFile && (await $.fs.read(planFile).catch(() => undefined)),
  };
}

// What the person types and sees

async function runCommand($, e, next) {
  if (!offer.commands.some(({ name }) => name === e.command)) return next(e);
  const answer = await command($, `/${e.command} ${e.args}`.trim());
  return { text: answer?.receipt ?? `❌ Turnleaf is paused: ${outage}.`, isTextDisplayOnly: true };
}

async function command($, text) {
  const loop = await locate($);
  if (server.isDown) await server.start(hostOf($));
  if (!loop.isWorking) await loop.flush(hostOf($)).catch(() => {});
  const answer = await ask($, loop, "command", { text });
  loop.hasTriedIdle = false;
  if (answer?.rollover) $.clock.after(0, () => compactIfIdle($)); // no command can run another
  return answer;
}

async function press($) {
  const answer = await command($, "/smart-compact");
  if (answer && (!answer.rollover || main.isWorking)) $.ui.toast(answer.receipt.split("\n")[0]);
}

function drawMeter($, e, next) {
  if (!main || e.props.hasSurvey) return next(e);
  const { Box, Button, Text } = $.ui.resolve(e);
  if (outage) return <Text dimColor wrap="truncate-end">{`Turnleaf · paused: ${outage}`}</Text>;
  const loop = loopOf(e.props.view?.agentId);
  if (!loop?.answer) return next(e);
  const { enabled, label, reason } = loop.button ?? {};
  return (
    <Box gap={2}>
      <Box flexShrink={0}>
        <Text dimColor>{loop.answer.line}</Text>
      </Box>
      {enabled && <Button key="rollover" label={label} variant="primary" onPress={() => press($)} />}
      {label && !enabled && <Text dimColor wrap="truncate-end">{`[ ${label} ] ${reason}`}</Text>}
    </Box>
  );
}

function foldAnchor($, e, next) {
  const number = OPENING.exec(e.props.text)?.[1];
  if (!server || !number || e.props.isExpanded) return next(e);
  const { Box, Text } = $.ui.resolve(e);
  const [headline, ...details] = (receipts.get(e.props.text) ?? `✅ Window #${number} opened`).split("\n");
  return (
    <Box flexDirection="column" marginTop={1}>
      <Text>{`${headline} (ctrl+o shows its anchor)`}</Text>
      {details.length > 0 && <Text dimColor>{details.join(" ")}</Text>}
    </Box>
  );
}
