// A shell in xterm.js, over the exec routes. Hanging up ends the shell.
import { jsonLines, request, sandboxPath } from "./api.js";
import { instantiate, notify } from "./dom.js";

const COMMAND = 'exec "${SHELL:-sh}" -l';
const OPTIONS = {
  fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 13,
  lineHeight: 1.2,
  cursorBlink: true,
  scrollback: 5000,
  linkHandler: { activate: (event, url) => followLink(url) },
  theme: { background: "#0e1117", foreground: "#e8ebf2", cursor: "#e08a3c", blue: "#6ea0ff" },
};
const MISSING =
  "The terminal needs xterm.js. Run this as the server's user, then reload the page: " +
  "npm install -g --prefix ~/.local @xterm/xterm@6 @xterm/addon-fit@0.11";

let library;

function loadLibrary() {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "dashboard/xterm/xterm.css" });
  const styled = new Promise((onload, onerror) => Object.assign(link, { onload, onerror }));
  document.head.append(link);
  return Promise.all([import("./xterm/xterm.mjs"), import("./xterm/fit.mjs"), styled]).catch(() => {
    throw new Error(MISSING);
  });
}

/** xterm.js offers only http and https links. Its own handler would copy session storage, with the key, to the tab. */
function followLink(url) {
  const { href } = new URL(url);
  if (confirm(`Open this link from the sandbox?\n\n${href}`)) window.open(href, "_blank", "noopener,noreferrer");
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** Sends keys and sizes one request at a time, so that they arrive in order. Returns a function that ends it. */
function forwardInput(terminal, path, fail) {
  const typed = [];
  let queue = Promise.resolve();
  const send = (route, takeBody) => {
    const onError = (error) => {
      if (!error.status) fail(error);
      // A 404 means that the shell has ended, and its last output is on the way.
      else if (error.status !== 404 && route === "stdin") notify(`The shell did not get what you typed.\n${error.message}`);
    };
    queue = queue.then(() => request("POST", `${path}/${route}`, takeBody())).catch(onError);
  };
  const type = (data) => typed.push(data) === 1 && send("stdin", () => new Blob(typed.splice(0)));
  const listeners = [
    terminal.onData(type),
    terminal.onBinary((text) => type(Uint8Array.from(text, (character) => character.charCodeAt(0)))),
    terminal.onResize(() => send("resize", () => ({ rows: terminal.rows, columns: terminal.cols }))),
  ];
  return () => listeners.forEach((listener) => listener.dispose());
}

/** Returns the words for how the shell ended. */
async function runShell(terminal, name, shell) {
  const path = sandboxPath(name, "/exec");
  const { rows, cols: columns } = terminal;
  const wish = { command: COMMAND, tty: true, stdin: true, rows, columns, env: { TERM: "xterm-256color" } };
  let stopInput;
  try {
    for await (const event of jsonLines(await request("POST", path, wish, shell.signal))) {
      if (event.error) return event.error.message;
      if ("exit_code" in event) return `The shell ended with status ${event.exit_code}.`;
      if ("id" in event) stopInput = forwardInput(terminal, `${path}/${event.id}`, (error) => shell.abort(error));
      const output = event.stdout ?? event.stderr;
      // Waiting holds a flood back in the sandbox.
      if (output) await new Promise((resolve) => terminal.write(fromBase64(output), resolve));
    }
    return "The connection was lost.";
  } finally {
    stopInput?.();
  }
}

export function createTerminal(name) {
  const view = instantiate("terminal");
  let life; // of the terminal, which outlasts its shell to show the last output

  async function open() {
    life?.abort();
    const shell = new AbortController();
    const { signal } = (life = new AbortController());
    view.ended.hidden = true;
    try {
      const [{ Terminal }, { FitAddon }] = await (library ??= loadLibrary());
      if (signal.aborted) return;
      const terminal = new Terminal(OPTIONS);
      const fitter = new FitAddon();
      const fit = () => view.root.hidden || fitter.fit();
      const observer = new ResizeObserver(fit);
      signal.onabort = () => {
        shell.abort();
        observer.disconnect();
        terminal.dispose();
      };
      terminal.loadAddon(fitter);
      terminal.open(view.screen);
      fit();
      observer.observe(view.screen);
      terminal.focus();
      view.reason.textContent = await runShell(terminal, name, shell);
    } catch (error) {
      view.reason.textContent = error.message;
    }
    view.ended.hidden = false;
  }

  view.again.onclick = open;
  open();
  return { root: view.root, update() {}, close: () => life.abort() };
}
