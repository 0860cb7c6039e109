// What a status says, as a list.
import { instantiate, keyedList, setText } from "./dom.js";
import { bytes, date, pairs } from "./format.js";

const LIMITS = {
  memory: (value) => `${bytes(value)} of memory`,
  cpus: (value) => `${value} CPU`,
  pids: (value) => `${value} threads`,
};

const describeService = ([name, { status, detail, video_error: videoError }]) =>
  [`${name}: ${status}`, detail, videoError].filter(Boolean).join(" · ");

// Each gives a line, a list of lines, or nothing.
const FACTS = {
  Created: ({ created }) => created && date(created * 1000),
  Lease: ({ lease_ms: length, lease_ends_ms: ends }) => length && (ends ? `Ends ${date(ends)}, unless renewed` : "Suspended"),
  Template: ({ template }) => template,
  Placement: ({ placement }) => placement,
  Control: ({ control }) => (control === "human" ? "A person" : "The agent"),
  Network: ({ network }) => network?.mode,
  Limits: ({ limits }) => Object.entries(LIMITS).map(([name, describe]) => limits?.[name] && describe(limits[name])),
  Services: ({ services }) => Object.entries(services).map(describeService),
  "CDP URL": ({ services }) => services.browser?.cdp_url,
  Mounts: ({ mounts }) => mounts?.map(({ source, target }) => `${source} at ${target}`),
  Labels: ({ labels }) => pairs(labels),
  Isolation: ({ isolation }) => isolation?.notes,
};

function createRow([term]) {
  const row = instantiate("fact");
  row.term.textContent = term;
  return { root: row.root, update: ([, text]) => setText(row.value, text) };
}

export function createFacts() {
  const view = instantiate("facts");
  const showRows = keyedList(view.rows, ([term]) => term, createRow);
  return {
    root: view.root,
    update(sandbox) {
      const rows = Object.entries(FACTS).map(([term, read]) => [term, [read(sandbox)].flat().filter(Boolean).join("\n")]);
      showRows(rows.filter(([, text]) => text));
    },
  };
}
