// Recordings and downloads. A <video> or a link cannot send the key, so a file is fetched whole.
import { request, sandboxPath } from "./api.js";
import { instantiate, keyedList, setText, whileBusy } from "./dom.js";
import { bytes, date } from "./format.js";
import { followListing } from "./listing.js";

const FETCH_MAX = 1 << 30;

export function createArtifacts(name) {
  const view = instantiate("artifacts");
  const life = new AbortController();
  const held = new Map();

  /** A URL for the file that lasts until the next of its type. The type is ours, so it is never a page. */
  async function hold({ path, size }, type) {
    if (size > FETCH_MAX) throw new Error(`${path} is over ${bytes(FETCH_MAX)}.\nFetch it with the REST API.`);
    const route = sandboxPath(name, `/artifacts/${path.split("/").map(encodeURIComponent).join("/")}`);
    const content = await (await request("GET", route, undefined, life.signal)).blob();
    URL.revokeObjectURL(held.get(type));
    held.set(type, URL.createObjectURL(new Blob([content], { type })));
    return held.get(type);
  }

  async function play(file) {
    view.video.src = await hold(file, "video/mp4");
    view.video.hidden = false;
    await view.video.play().catch(() => {
      view.video.hidden = true;
      throw new Error(`This browser cannot play ${file.path}.`);
    });
    view.video.scrollIntoView({ block: "nearest" });
  }

  async function save(file) {
    const href = await hold(file, "application/octet-stream");
    Object.assign(document.createElement("a"), { href, download: file.path.split("/").at(-1) }).click();
  }

  function createRow({ path }) {
    const row = instantiate("artifact");
    row.path.textContent = path;
    row.play.hidden = !/\.mp4$/i.test(path);
    return {
      root: row.root,
      update(file) {
        setText(row.size, bytes(file.size));
        setText(row.modified, date(file.modified));
        row.play.onclick = () => whileBusy(row.play, () => play(file));
        row.save.onclick = () => whileBusy(row.save, () => save(file));
      },
    };
  }

  const showRows = keyedList(view.rows, (file) => file.path, createRow);
  const poller = followListing(view, sandboxPath(name, "/artifacts"), (files) =>
    showRows(files.sort((a, b) => a.path.localeCompare(b.path))),
  );
  return {
    root: view.root,
    update() {},
    close() {
      life.abort();
      poller.stop();
      held.forEach((url) => URL.revokeObjectURL(url));
    },
  };
}
