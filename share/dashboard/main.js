// Signing in, and choosing the view from the URL's fragment: #key=KEY, or #/NAME/TAB.
import { session } from "./api.js";
import { openCreateDialog } from "./create.js";
import { hideDetail, showDetail } from "./detail.js";
import { setText } from "./dom.js";
import { hideOverview, showOverview } from "./overview.js";
import { stopWatching, watchSandboxes } from "./sandboxes.js";

const [app, signIn, signOut, outage] = ["app", "sign-in", "sign-out", "outage"].map((id) =>
  document.getElementById(id),
);
let sandboxes = null;

function render() {
  const [, name, tab] = location.hash.split("/");
  const chosen = sandboxes?.find((sandbox) => encodeURIComponent(sandbox.name) === name);
  document.title = chosen ? `${chosen.name} · Hutch` : "Hutch";
  if (chosen) showDetail(chosen, tab);
  else hideDetail();
  if (sandboxes && !chosen) showOverview(sandboxes);
  else hideOverview();
}

function show(list, trouble = "") {
  sandboxes = list;
  setText(outage, trouble);
  app.hidden = false;
  signIn.hidden = true;
  render();
}

function begin(reason = "") {
  stopWatching();
  if (session.key) {
    watchSandboxes(show, (trouble) => show(sandboxes, trouble));
    return;
  }
  sandboxes = null;
  render();
  document.querySelector("dialog[open]")?.close();
  app.hidden = true;
  signIn.hidden = false;
  signIn.querySelector(".problem").textContent = reason;
  signIn.elements.key.focus();
}

function useKey(key) {
  if (/^[ -~]+$/.test(key)) session.setKey(key);
  else session.setKey(null, "That is not a key.");
}

function followLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key === null) return render();
  history.replaceState(null, "", location.pathname);
  useKey(key);
}

session.onchange = begin;
signOut.onclick = () => session.setKey(null);
signIn.onsubmit = (event) => {
  event.preventDefault();
  const key = signIn.elements.key.value.trim();
  signIn.reset();
  useKey(key);
};
for (const button of document.querySelectorAll("[data-create]")) button.onclick = openCreateDialog;
addEventListener("hashchange", followLink);
begin();
followLink();
