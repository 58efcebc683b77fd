// A careful wrapper of a made-up API.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "library", version: "1.0.0" });
const id = z.string().regex(/^[A-Za-z0-9_-]{1,40}$/);
const Book = z.object({ isbn: z.string(), pages: z.number(), state: z.enum(["lent", "in"]) });
const reads = { readOnlyHint: true };

async function send(path: string, signal: AbortSignal, body?: object) {
  const answer = await fetch(`https://api.library.example/v1${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "X-Api-Key": process.env.LIBRARY_KEY ?? "" },
    redirect: "error",
    signal: AbortSignal.any([signal, AbortSignal.timeout(3000)]),
  });
  if (!answer.ok) throw new Error(`The library answered ${answer.status}.`);
  return answer.json();
}

function text(value: unknown) {
  return { content: [{ type: "text" as const, text: JSON.stringify(value).slice(0, 5000) }] };
}

server.registerTool(
  "get_book",
  { description: "Returns one book.", inputSchema: { book: id }, annotations: reads },
  async ({ book }, { signal }) => text(Book.parse(await send(`/books/${book}`, signal))),
);
server.registerTool(
  "search_books",
  { description: "Finds books by title.", inputSchema: { title: z.string() }, annotations: reads },
  async ({ title }, { signal }) => {
    const found = await send(`/search?${new URLSearchParams({ title, limit: "20" })}`, signal);
    return text(found.catalogue.matches.map((match: { label: string }) => match.label));
  },
);
server.registerTool(
  "count_loans",
  { description: "Counts a reader's loans.", inputSchema: { reader: id }, annotations: reads },
  async ({ reader }, { signal }) => {
    const query = "query ($id: ID!) { reader(id: $id) { loans(first: 50) { nodes { due } } } }";
    const { data } = await send("/graphql", signal, { query, variables: { id: reader } });
    return text(data.reader.loans.nodes.length);
  },
);
server.registerTool(
  "lend_book",
  { description: "Lends a book.", inputSchema: { book: id, reader: id } },
  async ({ book, reader }, { signal }) => {
    const loan = await send(`/books/${book}/loans`, signal, { reader });
    if (loan.outcome !== "GRANTED") throw new Error("The loan was not granted.");
    return text("Lent.");
  },
);
await server.connect(new StdioServerTransport());
