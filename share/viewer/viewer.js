// The viewer's page. It only shows who has control: the keeper enforces it.
import { Clipboard } from "./clipboard.js";
import { ControlConnection, ScreenConnection } from "./connection.js";

const CAPTIONS = {
  unknown: "Not connected",
  agent: "The agent has control",
  you: "You have control",
  other: "Another person has control",
  both: "You share control with the agent",
};

const element = (id) => document.getElementById(id);
const isSet = (id, attribute) => element(id).getAttribute(attribute) === "true";
let state = null;

function driver() {
  if (!state) return "unknown";
  if (state.shared && state.may_control) return "both";
  if (state.control === "agent") return "agent";
  return state.yours ? "you" : "other";
}

const isDriving = () => driver() === "you" || driver() === "both";

function notice() {
  if (!state) return "The connection was lost. Reconnecting… After a stop, the sandbox has new links.";
  if (!state.display) return "No live browser or desktop is running in this sandbox.";
  return screen.rfb ? "" : "Connecting…";
}

function render() {
  const now = driver();
  const takesTurns = Boolean(state?.may_control && !state.shared);
  document.body.dataset.driver = now;
  if (state) {
    document.title = `${state.sandbox} · Hutch`;
    element("sandbox").textContent = state.sandbox;
  }
  element("control").textContent = CAPTIONS[now] + (state && !state.may_control ? " · watching" : "");
  element("take-over").hidden = !takesTurns || now === "you";
  element("hand-back").hidden = !takesTurns || now === "agent";
  element("show-clipboard").hidden = !isDriving();
  element("clipboard").hidden = !isDriving() || !isSet("show-clipboard", "aria-expanded");
  element("notice").textContent = notice();
  element("notice").hidden = !notice();

  const rfb = screen.rfb;
  if (!rfb) return;
  rfb.scaleViewport = !isSet("scale", "aria-pressed");
  if (rfb.viewOnly === isDriving()) rfb.viewOnly = !isDriving();
}

const clipboard = new Clipboard(element("screen"), element("clipboard-text"), () =>
  isDriving() ? screen.rfb : null,
);

const screen = new ScreenConnection(element("screen"), {
  change: render,
  clipboard: (text) => clipboard.receive(text),
});

const control = new ControlConnection((report) => {
  const wasDriving = isDriving();
  state = report;
  screen.want(Boolean(state?.display));
  render();
  if (isDriving() && !wasDriving) screen.rfb?.focus();
  if (wasDriving && driver() === "agent") clipboard.forget();
});

function toggles(id, attribute) {
  element(id).addEventListener("click", () => {
    element(id).setAttribute(attribute, String(!isSet(id, attribute)));
    render();
  });
}

toggles("scale", "aria-pressed");
toggles("show-clipboard", "aria-expanded");
element("take-over").addEventListener("click", () => control.send("take"));
element("hand-back").addEventListener("click", () => control.send("hand_back"));
element("full-screen").hidden = !document.fullscreenEnabled;
element("full-screen").addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
);
