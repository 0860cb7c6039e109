/** Options, which are the REST API's in camel case, and results, which are as it gives them. */

export interface SandboxOptions {
  name?: string;
  /** Let it outlive this program. */
  keep?: boolean;
  template?: string;
  mount?: string[];
  kit?: string[];
  kitArg?: Record<string, string>;
  /** Let a kit ask for private addresses. */
  trust?: boolean;
  env?: Record<string, string>;
  labels?: Record<string, string>;
  secret?: string[];
  net?: "public" | "allowlist" | "none";
  allow?: string[];
  deny?: string[];
  hostPort?: number[];
  addHost?: string[];
  memory?: string;
  cpus?: number;
  pids?: number;
  nested?: boolean;
  placement?: string;
  runtimeClass?: string;
  embedOrigin?: string[];
  publicUrl?: string;
  ttlMs?: number;
  /** Delete it this long after the program has died, or lost its server. */
  leaseMs?: number;
  /** At the end of the lease, keep it if files were left in it. The default without `leaseMs`. */
  keepWork?: boolean;
  /** Fail if the name is taken. */
  mustBeNew?: boolean;
}

export interface DesktopOptions extends SandboxOptions {
  size?: `${number}x${number}`;
  profile?: { mode: "ephemeral" } | { mode: "persistent"; id: string };
  recordVideo?: boolean;
  sharedControl?: boolean;
}

export interface BrowserOptions extends DesktopOptions {
  mode?: "headless" | "live";
  url?: string;
  engine?: "shell" | "full";
  noDownloads?: boolean;
}

export interface CommandOptions {
  env?: Record<string, string>;
  cwd?: string;
  user?: "agent" | "root";
  timeoutMs?: number;
  tty?: boolean;
  rows?: number;
  columns?: number;
  /** Let it run on when this program stops listening. */
  detach?: boolean;
}

export interface Service {
  status: "starting" | "ready" | "stopped" | "failed";
  detail?: string;
  url?: string;
  cdp_url?: string;
  viewer_url?: string;
  watch_url?: string;
  display_url?: string;
}

export interface Status {
  name: string;
  state: "running" | "paused" | "stopped" | "unreachable" | "gone";
  template: string;
  control: "agent" | "human";
  services: Record<string, Service>;
  /** In seconds since 1970. */
  created: number;
  lease_ms?: number;
  /** Hutch stopped it and kept it, because files were left in it. */
  kept?: boolean;
  /** After a stop: what had to be killed, or was cut short. */
  ended?: string[];
  [other: string]: unknown;
}

export interface ToolResult {
  image?: {
    data: string;
    mime_type: string;
    width: number;
    height: number;
    frame_id: string;
    /** False if the page had drawn nothing; `detail` then says why. */
    painted?: boolean;
    detail?: string;
  };
  [other: string]: unknown;
}

export interface Tool {
  name: string;
  description: string;
  input_schema: Record<string, unknown>;
}

export interface Profile {
  id: string;
  created: number;
  last_used: number;
  in_use_by: string | null;
}

export interface Pruned {
  sandboxes: { name: string; bytes: number }[];
  artifacts: { name: string; path: string; bytes: number }[];
  deleted: boolean;
}

export interface Listing {
  path: string;
  total: number;
  truncated: boolean;
  entries: { name: string; type: string; size?: number; target?: string }[];
}
