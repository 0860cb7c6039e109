// Usage: mcp_http.js sdk|client URL KEY [TOOL]
// An official MCP client appends to a file through `hutch serve`, calls TOOL, and prints what it saw.
const [library, url, key, tool] = process.argv.slice(2);
const [clientModule, httpModule, settings] = {
  sdk: ["sdk/client/index.js", "sdk/client/streamableHttp.js", {}],
  client: ["client", "client", { versionNegotiation: { mode: "auto" } }],
}[library];
const { Client } = await import(`@modelcontextprotocol/${clientModule}`);
const { StreamableHTTPClientTransport } = await import(`@modelcontextprotocol/${httpModule}`);

const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${key}` } },
});
const client = new Client({ name: "test", version: "1" }, settings);
await client.connect(transport);

const call = async (name, args = {}) => (await client.callTool({ name, arguments: args })).content;
const append = () => call("shell_exec", { command: "printf x >> note" });
await Promise.all([append(), append()]);
console.log(
  JSON.stringify({
    version: transport.protocolVersion,
    tools: (await client.listTools()).tools.map(({ name }) => name),
    note: (await call("file_read", { path: "note" }))[1].text,
    blocks: tool && (await call(tool)).map(({ type }) => type),
  }),
);
await transport.terminateSession();
await client.close();
