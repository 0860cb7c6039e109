// The viewer in a frame, or pictures of a screen that has no viewer.
import { instantiate, keyedList, setText } from "./dom.js";
import { createPicture } from "./picture.js";
import { screenOf } from "./sandboxes.js";

const PICTURE_WIDTH = 1600;

const viewerUrl = (sandbox) => screenOf(sandbox).viewer_url;

function createFrame(url) {
  const root = document.createElement("iframe");
  Object.assign(root, { title: "Viewer", allow: "clipboard-read; clipboard-write; fullscreen", src: url });
  return { root, update() {} };
}

export function createScreen() {
  const view = instantiate("screen");
  const show = keyedList(view.root, viewerUrl, (sandbox) => {
    setText(view.caption, "");
    const url = viewerUrl(sandbox);
    return url ? createFrame(url) : createPicture(PICTURE_WIDTH, (title) => setText(view.caption, title));
  });
  return { root: view.root, update: (sandbox) => show([sandbox]), close: () => show([]) };
}
