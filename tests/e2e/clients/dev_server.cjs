// Usage: dev_server.cjs ADDRESS PORT
//
// A server as strict as development servers are: Host and Origin must be its own. It prints each head.
const http = require("node:http");
const { WebSocketServer } = require("ws");

const [address, port] = process.argv.slice(2);
const host = `localhost:${port}`;
const waiting = [];

function isOwn({ url, headers }) {
  console.log(JSON.stringify({ url, headers }));
  return headers.host === host && [undefined, `http://${host}`].includes(headers.origin);
}

const server = http.createServer((request, response) => {
  const url = new URL(`http://${host}${request.url}`);
  if (!isOwn(request)) return response.writeHead(421).end();
  if (url.pathname === "/headers") return response.writeHead(200, [...url.searchParams].flat()).end();
  if (url.pathname === "/echo") return request.pipe(response);
  if (url.pathname === "/slow") return waiting.push(response) && response.write("first\n");
  if (url.pathname === "/release") waiting.splice(0).forEach((each) => each.end("second\n"));
  response.writeHead(200, {
    "Content-Type": "text/html",
    "Access-Control-Allow-Origin": request.headers.origin ?? "*",
    "Content-Security-Policy": "frame-ancestors *",
  });
  response.end("<title>dev</title><h1>served</h1>");
});
new WebSocketServer({ server, verifyClient: ({ req }) => isOwn(req) }).on("connection", (socket) =>
  socket.on("message", (data) => socket.send(`echo ${data}`)),
);
server.listen(port, address, () => console.log("listening"));
