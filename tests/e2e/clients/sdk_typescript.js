// Uses the installed TypeScript SDK. Usage: sdk_typescript.js SCENARIO [ARGUMENT...]
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, stat, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";

import { HumanHasControlError, Hutch, NotFoundError, TimeoutError } from "hutch";

async function commandsAndFiles(box) {
  const result = await box.exec("echo $myVar; echo no >&2; exit 3", { env: { myVar: "é" } });
  assert.deepEqual([result.exitCode, result.stdout, result.stderr], [3, "é\n", "no\n"]);
  const data = randomBytes(3 << 20);
  assert.ok(data.equals((await box.exec(["cat"], { input: data })).stdoutBytes));
  assert.equal((await box.exec(["true"], { input: data })).exitCode, 0);
  assert.ok((await box.exec("sleep 300", { timeoutMs: 100 })).timedOut);
  assert.match((await box.exec(["absent"])).stderr, /absent/);

  const script = String.raw`printf 'a\360\237'; read x; printf '\230\200'; sleep 300`;
  const running = await box.spawn(script, { stdin: true });
  const outputs = running[Symbol.asyncIterator]();
  assert.equal((await outputs.next()).value.text, "a");
  await running.write("\n");
  assert.equal((await outputs.next()).value.text, "😀");
  await running.signal(15);
  assert.equal((await running.wait()).exitCode, 143);

  const [maxBytes, tooLarge] = [data.length, { code: "too_large" }];
  await box.files.write("/tmp/data", data);
  assert.ok(data.equals((await box.exec("cat /tmp/data", { maxBytes })).stdoutBytes));
  assert.ok(data.equals(await box.files.readBytes("/tmp/data", { maxBytes })));
  await assert.rejects(box.files.read("/tmp/data", { maxBytes: maxBytes - 1 }), tooLarge);
  await assert.rejects(box.exec("cat /tmp/data; echo >&2", { maxBytes }), tooLarge);
  await assert.rejects(box.exec(["yes"], { input: data, maxBytes: 1000 }), tooLarge);

  await box.files.write("a b/日本&?#.txt", "text\r\n");
  assert.equal(await box.files.read("/workspace/a b/日本&?#.txt"), "text\r\n");
  await writeFile("up", data);
  await box.files.upload("up", "big");
  await box.files.download("big", "down");
  await assert.rejects(box.files.download("absent", "down"), NotFoundError);
  assert.ok(data.equals(await readFile("down")));
  assert.deepEqual((await box.files.list()).entries.map((entry) => entry.name), ["a b", "big"]);
  await assert.rejects(box.call("file_list", { colour: 1 }), { code: "invalid_argument" });
}

async function everything() {
  const hutch = new Hutch();
  await commandsAndFiles(await hutch.sandboxes.create());
  await hutch.sandboxes.create({ name: "kept", keep: true });
  await (await hutch.sandboxes.connect("kept")).files.write("f", "1");

  const session = await hutch.browsers.create({ engine: "shell", profile: { mode: "persistent", id: "work" } });
  const page = await (await session.connectPlaywright()).contexts()[0].newPage();
  await page.setContent("<button onclick='document.title = 42'>Go</button>");
  await page.click("button");
  assert.deepEqual(await session.call("browser_evaluate", { expression: "document.title" }), { value: "42" });
  assert.deepEqual((await hutch.browsers.list()).map((status) => status.name), [session.sandboxId]);
  await session.control("human");
  await assert.rejects(session.screenshot(), HumanHasControlError);
  await assert.rejects(session.waitForHandback({ timeoutMs: 50 }), TimeoutError);
  let waiting = true;
  const handedBack = session.waitForHandback({ timeoutMs: 60000 }).finally(() => (waiting = false));
  while (waiting) for (const who of ["human", "agent"]) await session.control(who);
  await handedBack;
  assert.equal((await session.screenshot()).toString("latin1", 1, 4), "PNG");
  await session.close();
  assert.deepEqual((await hutch.profiles.list()).map((profile) => profile.id), ["work"]);
  await hutch.profiles.remove("work");
  await hutch.close();
}

async function ownership() {
  const [hutch, other] = [new Hutch(), new Hutch()];
  const box = await hutch.sandboxes.create({ name: "shared" });
  await box.files.write("f", "1");
  assert.equal(await (await other.sandboxes.create({ name: "shared" })).files.read("f"), "1");
  await other.close();
  for (const options of [{ mustBeNew: true }, { keep: true }])
    await assert.rejects(hutch.sandboxes.create({ name: "shared", ...options }), { code: "already_exists" });
  for (const call of [
    async () => new Hutch({ uri: "http://127.0.0.1:1" }),
    () => hutch.sandboxes.create({ keep: true, leaseMs: 1000 }),
    () => hutch.sandboxes.create({ profile: { mode: "persistent", id: "work" } }),
    () => hutch.browsers.create({ mode: "visible" }),
    () => hutch.browsers.create({ mode: "headless", live: true }),
    () => hutch.browsers.create({ profile: { name: "work" } }),
    () => hutch.desktops.create({ profile: { mode: "persistent" } }),
    () => box.exec("cat", { stdin: true }),
    () => box.files.read("f", { encoding: "latin1" }),
    () => box.waitForHandback({ timeout: 1 }),
  ])
    await assert.rejects(call, { code: "invalid_argument" }, String(call));
  const stubborn = await box.spawn("trap '' TERM HUP; echo up; exec sleep 300", { detach: true });
  await stubborn[Symbol.asyncIterator]().next();
  assert.equal((await box.stop({ timeoutMs: 100 })).ended.length > 0, true);
  stubborn.close();
  await box.start();
  await writeFile("private", "", { mode: 0o600 });
  await box.files.download("f", "private");
  assert.deepEqual([await readFile("private", "utf8"), (await stat("private")).mode & 0o777], ["1", 0o600]);
  await hutch.close();
  await assert.rejects(new Hutch().sandboxes.connect("shared"), NotFoundError);
}

/** Leaves a file in one of two sandboxes, and closes them at the end of its input. */
async function work() {
  const hutch = new Hutch();
  await hutch.sandboxes.create({ name: "untouched" });
  await (await hutch.sandboxes.create({ name: "box" })).files.write("f", "work");
  console.log("ready");
  await process.stdin.toArray();
  await hutch.close();
}

async function prune() {
  const hutch = new Hutch();
  assert.deepEqual((await hutch.prune({ olderThanMs: 3600_000, yes: true })).sandboxes, []);
  assert.deepEqual((await hutch.prune()).sandboxes.map(({ name }) => name), ["box"]);
  assert.ok((await hutch.prune({ yes: true })).deleted);
}

async function linger(leaseMs) {
  const box = await new Hutch().sandboxes.create({ name: "box", leaseMs: Number(leaseMs) });
  await box.files.write("f", "goes with the lease that was chosen");
  console.log("ready");
  for await (const line of createInterface(process.stdin)) process.stdout.write((await box.exec(line)).stdout);
}

async function desktop() {
  const session = await new Hutch().desktops.create({ size: "800x600" });
  assert.equal((await session.call("computer_screenshot")).image.width, 800);
  assert.match(`${session.viewerUrl} ${session.displayUrl}`, /^http:.* vnc:/);
}

await { everything, ownership, work, prune, linger, desktop }[process.argv[2]](...process.argv.slice(3));
