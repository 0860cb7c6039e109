// The buttons that change a sandbox.
import { callSlowly, sandboxPath } from "./api.js";
import { instantiate, keyedList, notify, slots, whileBusy } from "./dom.js";
import { isUsable, refresh } from "./sandboxes.js";

const question = slots(document.getElementById("confirm"));

async function remove(name) {
  question.title.textContent = `Remove ${name}?`;
  question.root.returnValue = "";
  question.root.showModal();
  await new Promise((resolve) => (question.root.onclose = resolve));
  if (question.root.returnValue) await callSlowly("DELETE", sandboxPath(name));
}

async function stop(name) {
  const { ended = [] } = await callSlowly("POST", sandboxPath(name, "/stop"));
  if (ended.length) notify(`${name} is stopped, and its files are kept.\nCut short: ${ended.join(", ")}.`);
}

const post = (verb) => (name) => callSlowly("POST", sandboxPath(name, `/${verb}`));
const create = (collection, options) => (name) => callSlowly("POST", collection, { name, ...options });
const stateIn = (...states) => ({ state }) => states.includes(state);

const isUp = (service) => ["starting", "ready"].includes(service?.status);
const lacks = (...kinds) => (sandbox) => isUsable(sandbox) && !kinds.some((kind) => isUp(sandbox.services[kind]));

// A card has only the `brief` ones.
const ACTIONS = [
  { label: "Start desktop", applies: lacks("desktop", "browser"), run: create("desktops") },
  { label: "Start browser", applies: lacks("desktop", "browser"), run: create("browsers", { live: true }) },
  { label: "Start IDE", applies: lacks("ide"), run: create("ides") },
  { label: "Pause", applies: stateIn("running"), run: post("pause") },
  { label: "Resume", applies: stateIn("paused"), run: post("resume"), brief: true },
  { label: "Start", applies: stateIn("stopped"), run: create("sandboxes"), brief: true },
  { label: "Stop", applies: stateIn("running", "unreachable"), run: stop, brief: true },
  { label: "Remove", applies: () => true, run: remove, danger: true },
];

/** Returns a function that fills `parent` with the buttons that apply to a status. */
export function actionButtons(parent, name, { brief = false } = {}) {
  const show = keyedList(parent, (action) => action.label, (action) => {
    const { root } = instantiate("button");
    root.textContent = action.label;
    root.classList.toggle("danger", Boolean(action.danger));
    root.onclick = () => whileBusy(root, () => action.run(name)).then(refresh);
    return { root, update() {} };
  });
  return (sandbox) =>
    show(ACTIONS.filter((action) => !sandbox.restricted && (action.brief || !brief) && action.applies(sandbox)));
}
