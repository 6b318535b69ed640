// Drives a gateway with the stock AG-UI client, which verifies the order of events.
import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { EventType } from "@ag-ui/core";
import { EventSchemas } from "@ag-ui/core/schemas";

/** @typedef {import("@ag-ui/core").Event} Event */

/** @param {string} person */
function connect(person) {
  return new HttpAgent({
    url: `${process.env.TUTTI_URL}/v1/agui`,
    headers: { Authorization: `Bearer token-of-${person}` },
  });
}

/**
 * @param {HttpAgent} agent
 * @param {import("@ag-ui/core").UserMessage["content"] | null} content
 * @param {import("@ag-ui/client").RunAgentParameters} [parameters]
 */
async function run(agent, content, parameters = {}) {
  if (content !== null) {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  }
  /** @type {unknown[]} */
  const seen = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void seen.push(event) });
  return /** @type {Event[]} */ (seen.map((event) => EventSchemas.parse(event)));
}

/**
 * @param {HttpAgent} agent
 * @param {unknown} [payload]
 */
function resume(agent, payload) {
  return run(agent, null, {
    resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload })),
  });
}

/** @param {HttpAgent} agent */
function replies(agent) {
  return agent.messages.filter((m) => m.role === "assistant" && !m.subagentRunId && m.content).map((m) => m.content);
}

/** @param {Event[]} events */
function failure(events) {
  return events.find((e) => e.type === EventType.RUN_ERROR);
}

test("a parallel run shows its specialists as subagents", async () => {
  const agent = connect("cleo");
  agent.setState({ status: "forged" });
  const events = await run(agent, "compare them");
  const names = events.filter((e) => e.type === EventType.SUBAGENT_STARTED).map((e) => e.name);
  assert.deepEqual(names.sort(), ["ops", "writer"]);
  const theirs = agent.messages.filter((m) => m.subagentRunId).map((m) => m.content);
  assert.deepEqual(theirs.sort(), ["It costs very little.", "It reads well."]);
  assert.deepEqual(replies(agent), ["All is **well**."]);
  assert.equal(agent.state.status, "completed");
  assert.equal(agent.state.steps.cost.status, "completed");
});

test("a reply streams", async () => {
  const agent = connect("cleo");
  const events = await run(agent, "ramble", { forwardedProps: { agent: "writer" } });
  assert.ok(events.filter((e) => e.type === EventType.TEXT_MESSAGE_CONTENT).length > 1);
  assert.deepEqual(replies(agent), ["one two three four five six seven eight nine ten eleven twelve"]);
});

test("an approval goes there and back", async () => {
  const agent = connect("ben");
  await run(agent, "deploy 7.0");
  const [interrupt] = agent.pendingInterrupts;
  assert.equal(interrupt.reason, "tool_call");
  const calls = () => agent.messages.flatMap((m) => (m.role === "assistant" && m.toolCalls) || []);
  assert.deepEqual(
    calls().map((c) => [c.id, c.function.name, JSON.parse(c.function.arguments)]),
    [[interrupt.toolCallId, "deploy", { version: "7.0" }]],
  );
  const twin = agent.clone();

  assert.equal(failure(await resume(agent, { approved: "yes" }))?.code, "invalid");
  assert.equal(failure(await resume(agent, { approved: true, editedArgs: { version: "8" } }))?.code, "invalid");
  await resume(agent, { approved: true });
  assert.equal(calls().length, 1);
  assert.equal(agent.messages.find((m) => m.role === "tool")?.content, "deployed 7.0");
  assert.deepEqual(replies(agent), ["All is **well**."]);
  assert.deepEqual(agent.pendingInterrupts, []);

  await resume(twin, { approved: true });
  assert.deepEqual(replies(twin), replies(agent));
});

test("a denial leaves the thread usable", async () => {
  const agent = connect("ben");
  await run(agent, "go", { forwardedProps: { pipeline: "release", vars: { version: "denied" } } });
  await resume(agent, { approved: false, comment: "not today" });
  assert.equal(agent.state.status, "failed");
  assert.match(String(replies(agent).at(-1)), /denied by ben, who said: not today/);
  await run(agent, "hi");
  assert.equal(replies(agent).at(-1), "Hello.");
});

test("someone who may not approve can follow", async () => {
  const agent = connect("cleo");
  await run(agent, "deploy 7.1");
  assert.equal(failure(await resume(agent, { approved: true }))?.code, "forbidden");
  const following = resume(agent);
  await fetch(`${process.env.TUTTI_URL}/v1/approvals/${agent.pendingInterrupts[0].metadata?.wait.id}`, {
    method: "POST",
    headers: { Authorization: "Bearer token-of-ben" },
    body: JSON.stringify({ choice: "approve" }),
  });
  await following;
  assert.equal(agent.state.status, "completed");
});

test("a question takes an answer, or is cancelled for something new", async () => {
  const agent = connect("cleo");
  await run(agent, "ask", { forwardedProps: { pipeline: "survey" } });
  assert.equal(agent.pendingInterrupts[0].reason, "input_required");
  await resume(agent, { answer: ["eu", "asia"] });
  assert.deepEqual(replies(agent), ['["eu","asia"]']);

  await run(agent, "ask", { forwardedProps: { pipeline: "survey" } });
  await run(agent, "never mind", { resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "cancelled" }] });
  assert.equal(replies(agent).at(-1), "Hello.");
});

test("files come as data, never by address", async () => {
  const agent = connect("cleo");
  const forwardedProps = { agent: "writer" };
  /** @param {import("@ag-ui/core").PartSource} source */
  const send = (source) =>
    run(
      agent,
      [
        { type: "text", text: "echo" },
        { type: "document", source, metadata: { filename: "log.txt" } },
      ],
      { forwardedProps },
    );
  await send({ type: "data", value: btoa("the disk is full"), mimeType: "text/plain" });
  assert.match(String(replies(agent)[0]), /log\.txt.*the disk is full/s);
  assert.equal(failure(await send({ type: "url", value: `${process.env.TUTTI_URL}/healthz` }))?.code, "invalid");
});

test("a failed run is an error", async () => {
  const events = await run(connect("cleo"), "break", { forwardedProps: { agent: "writer" } });
  assert.match(failure(events)?.message ?? "", /the model is away/);
});

test("loops, retries, fan-out and child pipelines keep to the protocol", async () => {
  const agent = connect("cleo");
  const events = await run(agent, "go", { forwardedProps: { pipeline: "maze" } });
  assert.equal(events.filter((e) => e.type === EventType.SUBAGENT_ERROR).length, 2);
  assert.deepEqual(replies(agent), ["It reads well."]);
  await resume(agent, { answer: ["us"] });
  assert.equal(agent.state.steps["review#2"].status, "completed");
  assert.equal(agent.state.steps["child/where"].status, "completed");
  assert.equal(new Set(agent.messages.map((m) => m.id)).size, agent.messages.length);
});

test("one yes is not a quorum, however often it is sent", async () => {
  const agent = connect("ben");
  await run(agent, "go", { forwardedProps: { pipeline: "sign-off" } });
  assert.equal(agent.pendingInterrupts[0].reason, "confirmation");
  const { id, run: runId } = agent.pendingInterrupts[0].metadata?.wait ?? {};
  const twin = agent.clone();
  const both = Promise.all([resume(agent, { approved: true }), resume(twin, { approved: true })]);
  const headers = { Authorization: "Bearer token-of-ana" };
  let card = "";
  while (!card.includes("ben says approve")) {
    const response = await fetch(`${process.env.TUTTI_URL}/v1/runs/${runId}`, { headers });
    card = (await response.json()).waits[0].card;
  }
  await fetch(`${process.env.TUTTI_URL}/v1/approvals/${id}`, { method: "POST", headers, body: '{"choice": "approve"}' });
  await both;
  assert.deepEqual([...replies(agent), ...replies(twin)], ["Approved by ben and ana.", "Approved by ben and ana."]);
});
