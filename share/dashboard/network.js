// The connection log, newest first, with a button for each denial that a rule would lift.
import { call, sandboxPath } from "./api.js";
import { instantiate, keyedList, setState, setText, whileBusy } from "./dom.js";
import { bytes } from "./format.js";
import { followListing } from "./listing.js";

const ENTRIES = 200;
const MODES = {
  public: "This sandbox reaches public addresses.",
  allowlist: "This sandbox reaches only what you allow.",
  none: "This sandbox has no network.",
};
const REMEDIES = {
  allow: { offer: "Allow", done: "Now allowed" },
  rm: { offer: "Remove rule", done: "Rule removed" },
};

/** From an entry's `command`, such as: hutch net allow NAME 'RULE' */
function remedyOf({ command = "" }) {
  const [, verb, rule] = command.match(/^hutch net (allow|rm) \S+ '?([^']+)'?$/) ?? [];
  return verb && { verb, rule, ...REMEDIES[verb] };
}

export function createNetwork(name) {
  const view = instantiate("network");
  // For each command that was applied from here, the time of the last entry before that.
  const applied = new Map();
  let newest = "";
  let shown = [];

  function createRow(first) {
    const row = instantiate("connection");
    const remedy = remedyOf(first);
    const host = first.host?.includes(":") ? `[${first.host}]` : first.host;
    row.time.textContent = new Date(first.time).toLocaleTimeString();
    row.host.textContent = host ? `${host}:${first.port}` : `${first.lost} connections could not be logged`;
    row.allow.title = first.command ?? "";
    row.allow.hidden = !remedy;
    row.allow.onclick = async () => {
      await whileBusy(row.allow, async () => {
        await call("POST", sandboxPath(name, `/net/${remedy.verb}`), { rule: remedy.rule });
        applied.set(first.command, newest);
      });
      poller.now();
    };
    return {
      root: row.root,
      update(entry) {
        const isDone = entry.time <= applied.get(entry.command);
        setState(row.verdict, entry.verdict);
        setText(row.rule, entry.verdict === "denied" ? entry.rule : (entry.error ?? entry.rule));
        row.rule.title = entry.error ?? "";
        setText(row.sent, entry.sent ? bytes(entry.sent) : "");
        setText(row.received, entry.received ? bytes(entry.received) : "");
        if (remedy) setText(row.allow, isDone ? remedy.done : remedy.offer);
        row.allow.inert = isDone;
      },
    };
  }

  const showRows = keyedList(view.rows, ({ time, host, port }) => `${time} ${host} ${port}`, createRow);
  const poller = followListing(view, sandboxPath(name, `/net/log?limit=${ENTRIES}`), (entries) => {
    entries.sort((a, b) => b.time.localeCompare(a.time));
    newest = entries[0]?.time;
    // Otherwise a sandbox could slide another host under a click on Allow.
    const isAiming = view.rows.querySelector("button:hover:not([inert])");
    if (!isAiming) shown = entries.filter(({ verdict }) => ["denied", "gap"].includes(verdict) || !view.denied.checked);
    showRows(shown);
  });
  view.denied.onchange = poller.now;
  return {
    root: view.root,
    update: ({ network }) => setText(view.mode, MODES[network?.mode] ?? ""),
    close: poller.stop,
  };
}
