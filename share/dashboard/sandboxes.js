// The list of sandboxes, kept fresh, and what the views conclude from a status.
import { call } from "./api.js";
import { date } from "./format.js";
import { poll } from "./poll.js";

const REFRESH_MS = 2000;

let poller;

/** Calls `show` with each listing, to which it adds `cpu` in cores; or `fail` with the reason. */
export function watchSandboxes(show, fail) {
  let earlier = new Map();
  const own = poll(REFRESH_MS, async () => {
    try {
      const list = await call("GET", "sandboxes");
      const time = performance.now();
      for (const sandbox of list) {
        const before = earlier.get(sandbox.name);
        const cores = (sandbox.usage?.cpu_ms - before?.cpuMs) / (time - before?.time);
        if (!Number.isNaN(cores)) sandbox.cpu = Math.max(cores, 0);
      }
      earlier = new Map(list.map(({ name, usage }) => [name, { time, cpuMs: usage?.cpu_ms }]));
      if (poller === own) show(list);
    } catch (error) {
      if (poller === own) fail(error.message);
    }
  });
  poller = own;
}

export function stopWatching() {
  poller?.stop();
  poller = null;
}

export const refresh = () => poller?.now();

export const isUsable = (sandbox) => sandbox.state === "running" && !sandbox.restricted;

export const stateOf = ({ state, kept }) => (kept && state === "stopped" ? "kept" : state);

/** What a person should know about a sandbox before all else, or undefined. */
export function noticeOf({ restricted, detail, state, kept, lease_ends_ms: leaseEnds, keep_work: keepsWork }) {
  const notices = [kept && "Kept, because work was left in it", restricted ?? detail].filter(Boolean);
  if (notices.length) return notices.join("; ");
  if (state === "stopped" && leaseEnds && !keepsWork) return `Files last until ${date(leaseEnds)}`;
}

export const kindOf = ({ services }) => ["desktop", "browser", "ide"].find((kind) => services[kind]) ?? "shell";

/** The service that has the screen, if any. */
export const screenOf = ({ services }) => services.desktop ?? services.browser;

export const pageOf = (name, tab = "") => `#/${encodeURIComponent(name)}/${tab}`;
