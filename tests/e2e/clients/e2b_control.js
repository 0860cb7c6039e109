// Drives the control plane with the unmodified E2B SDK. The first argument names a scenario.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { ALL_TRAFFIC, AuthenticationError, NotFoundError, Sandbox, Template } from "e2b";

const hutch = (...args) => JSON.parse(execFileSync("hutch", [...args, "--json"]));
const sh = async (sandbox, command) => (await sandbox.commands.run(command)).stdout;
const ids = async (options) => (await Sandbox.list(options).nextItems()).map((info) => info.sandboxId);
const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;

// The C library need not resolve *.localhost, so the name goes only into the header.
function visit(host, path, headers = {}) {
  const { hostname, port } = new URL(process.env.E2B_API_URL);
  return new Promise((resolve, reject) => {
    request({ hostname, port, path, headers: { host, ...headers } }, async (response) =>
      resolve([response.statusCode, (await response.toArray()).join("")]),
    )
      .on("error", reject)
      .end();
  });
}

const scenarios = {
  async lifecycle() {
    const metadata = { "a key": "x=1&y=%41 é" };
    const first = await Sandbox.create({ metadata, envs: { WORD: "hi" }, timeoutMs: 1000_000 });
    const second = await Sandbox.create();
    const [one, two] = [first.sandboxId, second.sandboxId];
    assert.equal(await sh(first, "echo $WORD ~ >note; pwd; cat ~/note"), "/home/user\nhi /home/user\n");
    const info = await first.getInfo();
    assert.deepEqual([info.metadata, info.templateId, info.state], [metadata, "base", "running"]);
    const [sample] = await first.getMetrics({ start: info.startedAt, end: new Date(Date.now() + 600_000) });
    assert.ok(sample.memUsed < sample.memTotal);
    assert.deepEqual(await first.getMetrics({ end: new Date(info.startedAt - 600_000) }), []);

    assert.deepEqual(await ids(), [two, one]);
    assert.deepEqual(await ids({ order: "asc" }), [one, two]);
    assert.deepEqual(await ids({ query: { metadata } }), [one]);
    assert.deepEqual(await ids({ query: { startedAfter: new Date(+info.startedAt + 1) } }), [two]);
    const pages = Sandbox.list({ limit: 1 });
    for (const id of [two, one]) assert.equal((await pages.nextItems())[0].sandboxId, id);
    assert.equal(pages.hasNext, false);

    await Sandbox.connect(one, { timeoutMs: 1000 });
    assert.ok((await secondsLeft(first)) > 800);
    await Sandbox.connect(one, { timeoutMs: 2000_000 });
    assert.ok((await secondsLeft(first)) > 1800);

    assert.deepEqual([await first.pause(), await first.pause(), await first.isRunning()], [true, false, false]);
    assert.equal(hutch("status", one).lease_ends_ms, 0);
    assert.deepEqual(await ids({ query: { state: ["paused"] } }), [one]);
    assert.equal(await sh(await Sandbox.connect(one), "cat note"), "hi /home/user\n");
    assert.ok((await secondsLeft(first)) <= 300);

    await second.setTimeout(1000);
    while (await second.isRunning()) await sleep(50);
    assert.deepEqual([await first.kill(), await first.kill()], [true, false]);
    await assert.rejects(Sandbox.connect(one), NotFoundError);
  },

  async copies() {
    const source = await Sandbox.create();
    await sh(source, "echo kept >note");
    const { snapshotId } = await source.createSnapshot({ name: "saved" });
    const forks = await source.fork({ count: 2, timeoutMs: 500_000 });
    for (const fork of forks) assert.equal(hutch("status", fork.sandboxId).lease_ms, 500_000);
    for (const copy of [...forks, await Sandbox.create(snapshotId)])
      assert.equal(await sh(copy, "cat /home/user/note"), "kept\n");
  },

  async image() {
    return (await Sandbox.create("tiny")).sandboxId;
  },

  async network() {
    const sandbox = await Sandbox.create({ network: { denyOut: [ALL_TRAFFIC], allowOut: ["a.example"] } });
    const rules = () => {
      const { mode, allow, deny } = hutch("status", sandbox.sandboxId).network;
      return [mode, allow ?? [], deny ?? []];
    };
    assert.deepEqual(rules(), ["allowlist", ["a.example"], []]);
    const refused = { denyOut: [ALL_TRAFFIC], allowOut: ["b.example", "10.0.0.1"] };
    await assert.rejects(sandbox.updateNetwork(refused), /10\.0\.0\.1/);
    assert.deepEqual(rules(), ["allowlist", ["a.example"], []]);
    await sandbox.updateNetwork({ allowOut: ["b.example"] });
    assert.deepEqual(rules(), ["allowlist", ["b.example"], []]);
    assert.deepEqual(hutch("status", sandbox.sandboxId).network.public_only, ["b.example"]);
    await sandbox.updateNetwork({ denyOut: ["A.example"] });
    assert.deepEqual(rules(), ["allowlist", ["**"], ["a.example"]]);
    await sandbox.updateNetwork({ allowInternetAccess: false });
    assert.deepEqual(rules(), ["allowlist", [], ["a.example"]]);
    assert.equal((await sandbox.getInfo()).allowInternetAccess, false);
    await sandbox.updateNetwork({});
    assert.deepEqual(rules(), ["allowlist", ["**"], []]);
  },

  async stopped() {
    const sandbox = await Sandbox.create({ timeoutMs: 1000_000 });
    const id = sandbox.sandboxId;
    await sh(sandbox, "echo work >note");
    hutch("stop", id);
    assert.deepEqual([(await sandbox.getInfo()).state, await sandbox.isRunning()], ["paused", false]);
    assert.deepEqual(await ids({ query: { state: ["paused"] } }), [id]);
    assert.equal(await sh(await Sandbox.connect(id), "cat note"), "work\n");
    assert.ok((await secondsLeft(sandbox)) > 800);

    hutch("stop", id);
    assert.equal(await sandbox.pause(), true);
    assert.equal(hutch("status", id).lease_ends_ms, 0);
    assert.equal(await sh(await Sandbox.connect(id), "cat note"), "work\n");
    await sandbox.pause();
    hutch("stop", id);
    assert.equal(hutch("status", id).lease_ends_ms, 0);
    await Sandbox.connect(id);

    hutch("stop", id);
    await sandbox.setTimeout(0);
    while ((await ids()).length > 0) await sleep(50);
    await assert.rejects(Sandbox.connect(id), NotFoundError);
  },

  async links() {
    const sandbox = await Sandbox.create();
    const inside = "echo page >healthz; exec busybox httpd -f -p 127.0.0.1:8000";
    await sandbox.commands.run(inside, { background: true });
    const host = sandbox.getHost(8000);
    while ((await visit(host, "/healthz"))[0] === 502) await sleep(50);
    assert.deepEqual(await visit(host, "/healthz"), [200, "page\n"]);
    const names = [host.replace(/\.\w+\./, ".guess."), host.replace("localhost", "box.test"), sandbox.getHost(3129)];
    for (const wrong of names) assert.equal((await visit(wrong, "/healthz"))[0], 403);
    for (const [headers, status] of [
      [{ origin: `http://${sandbox.getHost(3000)}` }, 200],
      [{ "sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate" }, 200],
      [{ "sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors" }, 403],
      [{ origin: "https://other.test" }, 403],
      [{ origin: "null" }, 403],
    ])
      assert.equal((await visit(host, "/healthz", headers))[0], status, JSON.stringify(headers));

    const signed = await sandbox.downloadUrl("healthz", { useSignatureExpiration: 600 });
    assert.equal(await (await fetch(signed)).text(), "page\n");
    const expired = await sandbox.downloadUrl("healthz", { useSignatureExpiration: -5 });
    for (const wrong of [signed.replace("healthz", "other"), expired]) assert.equal((await fetch(wrong)).status, 401);
  },

  async refusals() {
    await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "f".repeat(40) }), AuthenticationError);
    await assert.rejects(Sandbox.create("absent"), /404.*absent/);
    await assert.rejects(Sandbox.create({ lifecycle: { onTimeout: "pause" } }), /not support pausing on timeout/);
    await assert.rejects(Template.exists("any"), /not support.*hutch image/);
    const network = { denyOut: [ALL_TRAFFIC], allowOut: ["10.0.0.0/8"] };
    await assert.rejects(Sandbox.create({ network }), /hutch net allow/);
    await assert.rejects(Sandbox.create({ network: { allowOut: ["10.0.0.1"] } }), /10\.0\.0\.1/);
    assert.equal(await Sandbox.kill("box"), false);
    assert.deepEqual(await ids(), []);
  },
};

console.log(JSON.stringify((await scenarios[process.argv[2]]()) ?? null));
process.exit(); // a background command's stream is still open
