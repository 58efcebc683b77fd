// Passes requests on to a port on loopback, with the token in TOKEN. The conformance suite sends none.
import { createServer, request } from "node:http";

const server = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${process.env.TOKEN}`];
  const { method, url: path } = incoming;
  const onward = request({ host: "127.0.0.1", port: process.argv[2], method, path, headers }, (answer) => {
    outgoing.writeHead(answer.statusCode, answer.rawHeaders);
    answer.pipe(outgoing);
  });
  onward.on("error", () => outgoing.destroy());
  incoming.pipe(onward);
});
server.listen(0, "127.0.0.1", () => {
  console.error(`listening on http://127.0.0.1:${server.address().port}/mcp`);
});
