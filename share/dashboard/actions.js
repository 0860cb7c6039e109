// The buttons that change a sandbox.
import { callSlowly, sandboxPath } from "./api.js";
import { instantiate, keyedList, slots, whileBusy } from "./dom.js";
import { isUsable, refresh } from "./sandboxes.js";

const question = slots(document.getElementById("confirm"));

async function remove(name) {
  question.title.textContent = `Remove ${name}?`;
  question.root.returnValue = "";
  question.root.showModal();
  await new Promise((resolve) => (question.root.onclose = resolve));
  if (question.root.returnValue) await callSlowly("DELETE", sandboxPath(name));
}

const post = (verb) => (name) => callSlowly("POST", sandboxPath(name, `/${verb}`));
const create = (collection) => (name) => callSlowly("POST", collection, { name });
const stateIn = (...states) => ({ state }) => states.includes(state);

const isDown = (service) => ["stopped", "failed"].includes(service?.status);
const canRestart = (kind) => (sandbox) => isUsable(sandbox) && isDown(sandbox.services[kind]);
const lacksIde = (sandbox) => isUsable(sandbox) && (!sandbox.services.ide || isDown(sandbox.services.ide));

// A card has only the `brief` ones.
const ACTIONS = [
  { label: "Start desktop", applies: canRestart("desktop"), run: create("desktops") },
  { label: "Start browser", applies: canRestart("browser"), run: create("browsers") },
  { label: "Start IDE", applies: lacksIde, run: create("ides") },
  { label: "Pause", applies: stateIn("running"), run: post("pause") },
  { label: "Resume", applies: stateIn("paused"), run: post("resume"), brief: true },
  { label: "Start", applies: stateIn("stopped"), run: create("sandboxes"), brief: true },
  { label: "Stop", applies: stateIn("running", "unreachable"), run: post("stop"), brief: true },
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
