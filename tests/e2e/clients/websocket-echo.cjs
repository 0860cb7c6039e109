// `serve` echoes WebSocket messages and prints its port. `connect URL` and `upgrade URL` send a
// large message through $HTTP_PROXY, in a tunnel or as a proxied request, and print if it came back.
const { randomBytes } = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");
const net = require("node:net");
const { WebSocket, WebSocketServer } = require("ws");

async function serve() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket) => socket.on("message", (data) => socket.send(data)));
  await once(server, "listening");
  console.log(server.address().port);
}

async function connect(proxy, url) {
  const request = http.request(proxy, { method: "CONNECT", path: url.host }).end();
  const [, tunnel] = await once(request, "connect");
  return new WebSocket(url, { createConnection: () => tunnel });
}

function upgrade(proxy, url) {
  return new WebSocket(url, {
    createConnection: () => net.connect(proxy.port, proxy.hostname),
    finishRequest(request) {
      request.path = `http://${url.host}/`;
      request.end();
    },
  });
}

async function ask(open, url) {
  const socket = await open(new URL(process.env.HTTP_PROXY), new URL(url));
  const message = randomBytes(3 << 20);
  await once(socket, "open");
  socket.send(message);
  const [echo] = await once(socket, "message");
  console.log(message.equals(echo) ? "same" : "different");
  socket.close();
}

const [mode, url] = process.argv.slice(2);
if (mode === "serve") serve();
else ask({ connect, upgrade }[mode], url);
