// Runs commands through the unmodified E2B SDK, which its three variables point at the server.
import assert from "node:assert/strict";
import { CommandExitError, InvalidArgumentError, NotFoundError, Sandbox, TimeoutError } from "e2b";

const sandbox = await Sandbox.create();
const { commands, pty } = sandbox;
const output = async (command, options) => (await commands.run(command, options)).stdout;
const untilGone = (pid) => commands.run(`while kill -0 ${pid}; do sleep 0.02; done`);

async function foreground() {
  const script = "cat; echo $A $PWD $HOME; echo no >&2";
  const { stdout, stderr } = await commands.run(script, { envs: { A: "b" } });
  assert.deepEqual([stdout, stderr], ["b /home/user /home/user\n", "no\n"]);
  assert.equal(await output("id -u; pwd", { user: "root", cwd: "/tmp" }), "0\n/tmp\n");
  assert.ok((await output("yes 🙂 | head -n 400000")) === "🙂\n".repeat(400000));
  await assert.rejects(commands.run("exit 3"), { exitCode: 3, error: "exit status 3" });
  await assert.rejects(commands.run("true", { cwd: "/nowhere" }), InvalidArgumentError);
}

async function background() {
  const first = await commands.run("cat", { background: true, stdin: true });
  await first.disconnect();
  const listed = (await commands.list()).find(({ pid }) => pid === first.pid);
  assert.deepEqual([listed.cmd, listed.args], ["/bin/bash", ["-l", "-c", "cat"]]);
  const second = await commands.connect(first.pid);
  const text = "0123456789".repeat(100000);
  await commands.sendStdin(first.pid, text);
  await commands.closeStdin(first.pid);
  assert.ok((await second.wait()).stdout === text);
  await assert.rejects(commands.connect(first.pid), NotFoundError);
}

async function killed() {
  const sleeper = await commands.run("sleep 300", { background: true });
  assert.equal(await sleeper.kill(), true);
  await assert.rejects(sleeper.wait(), CommandExitError);
  assert.equal(await sleeper.kill(), false);
}

async function timedOut() {
  // On a busy machine the time may be up before the command has started.
  const script = "echo $$ >/tmp/pid; sleep 300";
  await assert.rejects(commands.run(script, { timeoutMs: 300 }), TimeoutError);
  await untilGone("$(cat /tmp/pid)");
}

async function terminal() {
  let screen = "";
  const onData = (bytes) => (screen += Buffer.from(bytes));
  const shell = await pty.create({ cols: 120, rows: 40, onData });
  const type = (text) => pty.sendInput(shell.pid, Buffer.from(text));
  await type("stty size >/tmp/size\n");
  await commands.run("until test -s /tmp/size; do sleep 0.02; done");
  await pty.resize(shell.pid, { cols: 50, rows: 10 });
  await type("cat /tmp/size; stty size; exit 4\n");
  await assert.rejects(shell.wait(), { exitCode: 4 });
  assert.match(screen, /40 120\r\n10 50\r\n/);
}

// The SDK hides these events, and asks for one only every 50 s.
async function keptAlive() {
  const sleeper = await commands.run("sleep 300", { background: true });
  const headers = { "Keepalive-Ping-Interval": "1" };
  const selector = { case: "pid", value: sleeper.pid };
  const kinds = [];
  for await (const { event } of commands.rpc.connect({ process: { selector } }, { headers })) {
    if (!kinds.includes(event.event.case)) kinds.push(event.event.case);
    if (event.event.case === "keepalive") await sleeper.kill();
  }
  assert.deepEqual(kinds, ["start", "keepalive", "end"]);
}

try {
  const steps = [foreground, background, killed, timedOut, terminal, keptAlive];
  await Promise.all(steps.map((step) => step()));
  console.log(JSON.stringify({ passed: steps.length }));
} finally {
  await sandbox.kill();
}
