// Usage: mcp_task.js sdk|client URL OPTION...
// An official MCP client fills in the form at URL through `hutch mcp`, and prints what it saw.
import { setTimeout as pause } from "node:timers/promises";

const [library, url, ...options] = process.argv.slice(2);
const [clientModule, stdioModule, settings] = {
  sdk: ["sdk/client/index.js", "sdk/client/stdio.js", {}],
  client: ["client", "client/stdio", { versionNegotiation: { mode: "auto" } }],
}[library];
const { Client } = await import(`@modelcontextprotocol/${clientModule}`);
const { StdioClientTransport } = await import(`@modelcontextprotocol/${stdioModule}`);

const client = new Client({ name: "test", version: "1" }, settings);
await client.connect(
  new StdioClientTransport({ command: "hutch", args: ["mcp", ...options], env: process.env }),
);

async function call(name, args = {}) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  if (isError) throw new Error(`${name}: ${content[0].text}`);
  return { facts: JSON.parse(content[0].text), block: content[1] };
}

async function completedDownload() {
  for (const deadline = Date.now() + 20000; Date.now() < deadline; await pause(20)) {
    const [download] = (await call("browser_downloads")).facts.downloads;
    if (download?.path) return download;
  }
  throw new Error("no download was completed");
}

const { tools } = await client.listTools();
await call("file_write", { path: "note.txt", content: "an uploaded note" });
await call("browser_navigate", { url });
const outline = (await call("browser_read")).block.text;
const ref = (label) => outline.match(new RegExp(`"${label}".*\\[ref=(\\w+)\\]`))[1];
await call("browser_fill", { ref: ref("Name"), value: "Zoë" });
await call("browser_upload", { ref: ref("Note"), paths: ["note.txt"] });
const asked = await client.callTool({ name: "browser_click", arguments: { ref: ref("Send") } });
await call("browser_dialog", { accept: true });
const { path } = await completedDownload();

console.log(
  JSON.stringify({
    version: client.getNegotiatedProtocolVersion?.() ?? null,
    server: client.getServerVersion().name,
    instructions: client.getInstructions(),
    tools: tools.map((tool) => tool.name),
    asked: asked.content[0].text,
    receipt: (await call("file_read", { path })).block.text,
    screenshot: await call("computer_screenshot"),
  }),
);
await client.close();
