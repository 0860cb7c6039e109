// A sandbox's screen as a picture that renews itself while it is in view, or the reason for having none.
import { call, sandboxPath } from "./api.js";
import { instantiate, setText } from "./dom.js";
import { poll } from "./poll.js";
import { isUsable, kindOf, screenOf } from "./sandboxes.js";

const RENEW_MS = 2000;
const ANSWER_MS = 5000;
const KIND_NAMES = { shell: "Shell", browser: "Browser", desktop: "Desktop", ide: "IDE" };

// All pictures take turns, as a browser gives a server only six connections.
let queue = Promise.resolve();

/** The icon and the words that stand in for a picture, or null if one can be taken. */
function obstacle(sandbox) {
  const kind = kindOf(sandbox);
  const screen = screenOf(sandbox);
  if (sandbox.restricted) return ["lock", "Restricted"];
  if (!screen || !isUsable(sandbox)) return [kind, KIND_NAMES[kind]];
  if (screen.status !== "ready") return [kind, `${KIND_NAMES[kind]} ${screen.status}`];
  return sandbox.control === "human" ? ["person", "A person has control"] : null;
}

/** `onTitle` gets the title of the browser's active tab, or "". */
export function createPicture(width, onTitle) {
  const view = instantiate("picture");
  let sandbox;
  let inView = false;

  function blank(icon, note) {
    view.icon.setAttribute("href", `#icon-${icon}`);
    setText(view.note, note);
    view.image.removeAttribute("src");
    view.image.hidden = true;
    view.blank.hidden = false;
    onTitle("");
  }

  const tool = (name, args) =>
    call("POST", sandboxPath(sandbox.name, `/tools/${name}`), args, AbortSignal.timeout(ANSWER_MS));

  async function renew() {
    if (!inView || obstacle(sandbox)) return;
    try {
      const { image } = await tool("computer_screenshot", { max_width: width, format: "jpeg", quality: 70 });
      const { tabs } = sandbox.services.browser?.status === "ready" ? await tool("browser_tabs") : {};
      if (obstacle(sandbox)) return;
      view.image.src = `data:image/jpeg;base64,${image.data}`;
      view.image.hidden = false;
      view.blank.hidden = true;
      onTitle(tabs?.find((tab) => tab.active)?.title ?? "");
    } catch (error) {
      blank(...(obstacle(sandbox) ?? [kindOf(sandbox), error.message.split("\n")[0]]));
    }
  }

  const poller = poll(RENEW_MS, () => (queue = queue.then(renew)));
  const observer = new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    poller.now();
  });
  observer.observe(view.root);

  return {
    root: view.root,
    update(status) {
      const wasBlocked = !sandbox || obstacle(sandbox);
      sandbox = status;
      view.root.dataset.kind = isUsable(sandbox) ? kindOf(sandbox) : "";
      if (obstacle(sandbox) || wasBlocked) blank(...(obstacle(sandbox) ?? [kindOf(sandbox), ""]));
    },
    close() {
      inView = false;
      observer.disconnect();
      poller.stop();
    },
  };
}
