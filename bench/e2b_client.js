// For each line of input: creates a sandbox through the E2B SDK, runs `echo`, kills it and prints the seconds.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Sandbox } from "e2b";

for await (const word of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const sandbox = await Sandbox.create();
  assert.equal((await sandbox.commands.run(`echo ${word}`)).stdout, `${word}\n`);
  assert.ok(await sandbox.kill());
  console.log((performance.now() - began) / 1000);
}
