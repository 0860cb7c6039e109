/** From the options that callers give to the API's arguments. None is dropped on the way. */
import { errorFrom } from "./errors.js";
import type { BrowserOptions } from "./types.js";

const LEASE_MS = 60_000;

export function invalid(message: string, hint?: string): Error {
  return errorFrom({ code: "invalid_argument", message, hint });
}

/** For what is left of options that the SDK reads itself. The server checks those that it is sent. */
export function refuseOthers(others: object): void {
  const unknown = Object.entries(others).find(([, value]) => value !== undefined);
  if (unknown) throw invalid(`there is no option "${unknown[0]}" here`);
}

/** Joins options. Only the names at the top change: those of `env` and the like are the caller's. */
export function snakeCase(...parts: object[]): Record<string, unknown> {
  const joined = new Map<string, unknown>();
  for (const [given, value] of parts.flatMap((part): [string, unknown][] => Object.entries(part))) {
    const name = given.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (value === undefined || value === null) continue;
    if (joined.has(name) && joined.get(name) !== value) throw invalid(`two options give ${name} different values`);
    joined.set(name, value);
  }
  return Object.fromEntries(joined);
}

function profileArguments(service: string | undefined, profile: object): object {
  const { mode, id, ...others } = profile as { mode?: string; id?: string };
  refuseOthers(others);
  if (service === "browser") return { profileMode: mode, profileId: id };
  // A desktop takes no mode: its profile is persistent if it has an id.
  const implied = id === undefined ? "ephemeral" : "persistent";
  if (mode !== undefined && mode !== implied) throw invalid('a profile is "ephemeral", or "persistent" with an id');
  return { profileId: id };
}

/** The end of a lease deletes work only if the caller chose that lease. */
function withLease(args: Record<string, unknown>, keep = false): Record<string, unknown> {
  if (!keep) return "lease_ms" in args ? args : { lease_ms: LEASE_MS, keep_work: true, ...args };
  if ("lease_ms" in args || "keep_work" in args) {
    throw invalid("with keep there is no lease, so leaseMs and keepWork do nothing");
  }
  return args;
}

export function startArguments(service: string | undefined, options: BrowserOptions): Record<string, unknown> {
  const { keep, mode, profile, cpus, pids, hostPort, ...rest } = options;
  if (mode && !["headless", "live"].includes(mode)) throw invalid(`mode: "${mode}" is not headless or live`);
  const converted = {
    live: mode && mode === "live",
    cpus: cpus?.toString(),
    pids: pids?.toString(),
    hostPort: hostPort?.map(String),
  };
  return withLease(snakeCase(rest, converted, profileArguments(service, profile ?? {})), keep);
}
