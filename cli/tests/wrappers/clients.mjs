// A tool for each of Node's usual HTTP clients.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import axios from "axios";
import nodeFetch from "node-fetch";

const url = "https://api.example.com/thing";
const server = new McpServer({ name: "clients", version: "1" });
const clients = {
  with_fetch: async () => (await fetch(url)).json(),
  with_axios: async () => (await axios.get(url)).data,
  with_node_fetch: async () => (await nodeFetch(url)).json(),
};
for (const [name, get] of Object.entries(clients)) {
  server.registerTool(name, { description: "Asks." }, async () => ({
    content: [{ type: "text", text: (await get()).name }],
  }));
}
await server.connect(new StdioServerTransport());
