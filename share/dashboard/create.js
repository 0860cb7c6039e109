// The dialog that makes a sandbox.
import { callSlowly } from "./api.js";
import { slots, whileBusy } from "./dom.js";
import { refresh } from "./sandboxes.js";

const COLLECTIONS = { shell: "sandboxes", browser: "browsers", desktop: "desktops" };

const dialog = slots(document.getElementById("create"));
const form = dialog.root.querySelector("form");
const problem = form.querySelector(".problem");

function offerFields() {
  for (const label of form.querySelectorAll("[data-kinds]")) {
    label.hidden = label.control.disabled = !label.dataset.kinds.includes(form.elements.kind.value);
  }
}

async function create() {
  const given = [...new FormData(form)].filter(([, value]) => value.trim());
  const { kind, ...options } = Object.fromEntries(
    given.map(([name, value]) => [name, form.elements[name].type === "checkbox" || value.trim()]),
  );
  await callSlowly("POST", COLLECTIONS[kind], { ...options, must_be_new: true });
  // One who closed the dialog meanwhile may be in a terminal, which leaving its page would end.
  if (dialog.root.open) location.hash = "";
  dialog.root.close();
  refresh();
}

export function openCreateDialog() {
  form.reset();
  problem.textContent = "";
  offerFields();
  dialog.root.showModal();
}

form.onchange = offerFields;
dialog.cancel.onclick = () => dialog.root.close();
form.onsubmit = async (event) => {
  event.preventDefault();
  await whileBusy(dialog.submit, create, problem);
  // It may have been closed while the start went on.
  if (problem.textContent && !dialog.root.open) dialog.root.showModal();
};
