// The official TypeScript client, as three agents of one gateway. Usage: gateway.mjs URL

import assert from "node:assert/strict";
import { readFileSync, realpathSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const project = realpathSync("project");

async function connect(token) {
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  const client = new Client({ name: "scenario", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit }));
  return client;
}

async function call(client, name, given, refusal) {
  const result = await client.callTool({ name, arguments: given });
  const code = result.isError ? JSON.parse(result.content[0].text).refusal.code : undefined;
  assert.equal(code, refusal, JSON.stringify(result));
  return result.structuredContent;
}

async function isHeldToDocs(agent) {
  const listed = (await agent.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual(listed, ["read_text_file", "delegate", "close_agent", "my_limits"]);
  assert.equal((await call(agent, "read_text_file", { path: `${project}/docs/a.txt` })).content, "docs");
  const ways = ["docs/../docs-private", "docs/link", "docs-private"];
  for (const path of [...ways.map((way) => `${project}/${way}/a.txt`), "docs-private/a.txt"]) {
    await call(agent, "read_text_file", { path }, "PATH_NOT_ALLOWED");
  }
  await call(agent, "write_file", { path: `${project}/docs/b.txt`, content: "" }, "TOOL_NOT_ALLOWED");
  for (const path of [project, "..", "link"]) {
    await call(agent, "delegate", { paths: [path] }, "MANDATE_AMPLIFICATION_ALLOWLIST");
  }
  await call(agent, "delegate", { tools: ["read_*"] }, "MANDATE_AMPLIFICATION_CAPS");
}

const root = await connect(readFileSync("data/root.token", "utf8"));
await call(root, "read_text_file", { path: `${project}/docs/link/a.txt` });
const { data: made } = await call(root, "delegate", { tools: ["read_text_file"], paths: ["docs"] });
const child = await connect(made.token);
await isHeldToDocs(child);
const grandchild = await connect((await call(child, "delegate", {})).data.token);
await isHeldToDocs(grandchild);
await call(root, "close_agent", { node_id: made.node_id });
await call(grandchild, "my_limits", {}, "AGENT_CLOSED");
console.log(root.transport.protocolVersion);
await Promise.all([root, child, grandchild].map((client) => client.close()));
