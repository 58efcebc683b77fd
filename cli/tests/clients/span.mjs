// The official TypeScript client governs a tree of sub-agents. Usage: span.mjs HALLMARK

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const command = process.argv[2];
const hallmark = (line) => execFileSync(command, line.split(" "), { encoding: "utf8" }).trim();
const owner = hallmark("key new owner.pem");
const called = new Set();
let revision;

// Once it has listed the tools, the client holds each result to its tool's output schema.
async function connect(flags, tools) {
  const args = `serve span --data-dir data --owner ${owner} ${flags}`.split(" ");
  const transport = new StdioClientTransport({ command, args });
  transport.setProtocolVersion = (agreed) => {
    revision = agreed;
  };
  const client = new Client({ name: "scenario", version: "1" });
  await client.connect(transport);
  assert.equal((await client.listTools()).tools.length, tools);
  return client;
}

async function call(client, name, given, refusal) {
  called.add(name);
  const { structuredContent: envelope, isError } = await client.callTool({ name, arguments: given });
  assert.equal(envelope.refusal?.code, refusal, JSON.stringify(envelope));
  assert.equal(isError, refusal !== undefined);
  return envelope.data;
}

async function proposal(client, parent, caps) {
  const held = await call(client, "node_effective_mandate", { node_id: parent });
  const mandate = { ...held.mandate, caps, depth: held.mandate.depth - 1 };
  return { parent_id: parent, child: { agent: "sub", mandate, budgets: held.budgets_path_minimum } };
}

async function spawn(client, parent, caps) {
  const given = await proposal(client, parent, caps);
  const { check_id } = await call(client, "spawn_check", given);
  return (await call(client, "spawn_record", { ...given, check_id })).node_id;
}

async function refused(client, parent, caps, code) {
  await call(client, "spawn_check", await proposal(client, parent, caps), code);
}

const signed = hallmark(
  "span root --data-dir data --key owner.pem --agent planner --caps read,write " +
    "--expires 1h --depth 2 --max-children 2 --max-subtree 2 --spawn-rate 9",
);
const operator = await connect("--surface operator", 5);
const { node_id: root } = await call(operator, "root_register", JSON.parse(signed));
const planner = await connect(`--surface agent --node ${root}`, 6);
const worker = await spawn(planner, root, ["read"]);

const own = await connect(`--surface agent --node ${worker}`, 6);
await refused(own, worker, ["write"], "MANDATE_AMPLIFICATION_CAPS");
await call(own, "ancestry", { node_id: root }, "NODE_OUT_OF_SCOPE");
const helper = await spawn(own, worker, ["read"]);
await refused(planner, root, [], "SPAWN_BUDGET_EXHAUSTED");
const { chain } = await call(own, "ancestry", { node_id: helper });
assert.equal((await call(planner, "chain_verify", { chain })).verdict, "VERIFIED_AS_EVIDENCE");
await call(own, "spawn_close", { node_id: helper });
await spawn(own, worker, []);

const budgets = "--max-children 0 --max-subtree 2 --spawn-rate 9";
const narrow = hallmark(`span approve budgets ${root} --key owner.pem ${budgets}`);
await call(operator, "budget_set", JSON.parse(narrow));
const revoke = JSON.parse(hallmark(`span approve revoke ${worker} --key owner.pem`));
assert.equal((await call(operator, "root_revoke", revoke)).revoked.length, 3);
await call(operator, "root_revoke", revoke, "OWNER_APPROVAL_INVALID");
await refused(own, worker, [], "PARENT_MANDATE_REVOKED");

const tree = await call(operator, "subtree", { node_id: root });
assert.deepEqual([tree.nodes.length, tree.active_descendants], [4, 0]);
assert.ok((await call(operator, "chain_view", {})).ledger_chain_valid);
await Promise.all([own, planner, operator].map((client) => client.close()));
console.log(`${revision} ${called.size}`);
