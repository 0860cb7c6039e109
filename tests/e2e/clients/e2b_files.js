// Works on files with the unmodified E2B SDK. The first argument names a scenario.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { FileNotFoundError, InvalidArgumentError, Sandbox } from "e2b";

const sandbox = await Sandbox.create();
const { files } = sandbox;
const sh = async (command) => (await sandbox.commands.run(command)).stdout;

async function watch(path, options) {
  const seen = new Map();
  const changes = new EventEmitter();
  const note = (event) => changes.emit("change", seen.set(`${event.type} ${event.name}`, event));
  const handle = await files.watchDir(path, note, options);
  const until = async (what) => {
    while (!seen.has(what)) await once(changes, "change");
    return seen.get(what);
  };
  return { handle, seen, until };
}

const scenarios = {
  async bytes() {
    const written = await files.write("a/é.txt", "text");
    assert.deepEqual([written.name, written.type, written.path], ["é.txt", "file", "/home/user/a/é.txt"]);
    assert.equal(await sh("cat ~/a/é.txt"), "text");

    const data = randomBytes(3 << 20);
    for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
      await files.write("/tmp/data", new Blob([data]), options);
      assert.ok(data.equals(await files.read("/tmp/data", { format: "bytes" })));
      await files.write("/tmp/data", "", options);
      assert.equal(await files.read("/tmp/data"), "");
    }
    await files.write("zeros", new Blob([new Uint8Array(1 << 20)]).stream(), { gzip: true });
    assert.equal((await files.getInfo("zeros")).size, 1 << 20);

    const many = ['a "quoted"; name', "b/c", "/tmp/d"].map((path) => ({ path, data: path.repeat(50000) }));
    assert.equal((await files.write(many)).length, 3);
    for (const file of many) assert.equal(await files.read(file.path), file.data);

    await files.write("/tmp/note", "root's", { user: "root" });
    assert.equal(await files.read("/tmp/note", { user: "root" }), "root's");
    await assert.rejects(files.read("missing"), FileNotFoundError);
    await assert.rejects(files.read("a"), InvalidArgumentError);
    await assert.rejects(files.write("a", new Blob([data])), InvalidArgumentError);
  },

  async folders() {
    assert.deepEqual([await files.makeDir("top/in"), await files.makeDir("top/in")], [true, false]);
    await files.write("top/in/file", "12345", { metadata: { Colour: "red" } });
    await sh("cd top; ln -s in link; ln -s nowhere broken; chmod 640 in/file; touch -d @1000.5 in/file");
    assert.deepEqual(await files.getInfo("top/in/file"), {
      name: "file",
      type: "file",
      path: "/home/user/top/in/file",
      size: 5,
      mode: 0o640,
      permissions: "-rw-r-----",
      owner: "user",
      group: "user",
      modifiedTime: new Date(1000500),
      symlinkTarget: undefined,
      metadata: { colour: "red" },
    });
    const list = async (path, depth) => (await files.list(path, { depth })).map((e) => `${e.type} ${e.name}`);
    const whole = ["symlink broken", "dir in", "file file", "dir link"];
    assert.deepEqual(await list("top", 1), ["symlink broken", "dir in", "dir link"]);
    assert.deepEqual(await list("top", 9), whole);

    assert.equal((await files.rename("top", "/tmp/other/mount")).path, "/tmp/other/mount");
    assert.deepEqual(await list("/tmp/other", 9), ["dir mount", ...whole]);
    assert.equal(await files.exists("top"), false);
    await files.write("/tmp/old", "old");
    await files.rename("/tmp/other/mount/in/file", "/tmp/old");
    assert.equal(await files.read("/tmp/old"), "12345");

    await files.remove("/tmp/other/mount/link/");
    assert.equal(await files.exists("/tmp/other/mount/in"), true);
    await files.remove("/tmp/other");
    await files.remove("/tmp/other/never/there");
    assert.equal(await files.exists("/tmp/other"), false);

    await assert.rejects(files.list("missing"), FileNotFoundError);
    await assert.rejects(files.rename("missing", "x"), FileNotFoundError);
    for (const path of ["", "/", "/tmp/..", "/tmp\0/x"]) await assert.rejects(files.remove(path), InvalidArgumentError);
    await assert.rejects(files.makeDir("/tmp/old"), InvalidArgumentError);
  },

  async watching() {
    await files.write("w/file", "one");
    const flat = await watch("w");
    const deep = await watch("w", { recursive: true, includeEntry: true });
    await files.write("w/file", "three");
    assert.equal((await deep.until("write file")).entry.size, 5);
    await sh("cd w; mkdir -p a/b; echo >a/b/new");
    await deep.until("write a/b/new");
    await sh("cd w; mv a z; chmod 600 file");
    await deep.until("chmod file");
    await files.remove("w/z/b/new");
    await deep.until("remove z/b/new");
    await files.remove("w/file");
    await flat.until("remove file");
    const expected = ["write file", "create a", "rename a", "create z", "chmod file", "remove file"];
    assert.deepEqual([...flat.seen.keys()], expected);
    await Promise.all([flat.handle.stop(), deep.handle.stop()]);
    await assert.rejects(watch("missing"), FileNotFoundError);
  },
};

await scenarios[process.argv[2]]();
await sandbox.kill();
console.log("null");
