/** Making and finding sandboxes. */
import { Session } from "./session.js";
import { pathOf, snakeCase, Transport } from "./transport.js";
import type { BrowserOptions, DesktopOptions, Profile, SandboxOptions, Status, Tool } from "./types.js";

const LEASE_MS = 60_000;

export interface HutchOptions {
  /** Of a `hutch serve`; HUTCH_URL by default. With none, the `hutch` on PATH is used. */
  url?: string;
  /** HUTCH_API_KEY by default. */
  key?: string;
}

export interface Collection<Options> {
  create(options?: Options): Promise<Session>;
  /** A sandbox that exists. Closing the session leaves it as it is. */
  connect(sandboxId: string): Promise<Session>;
  list(): Promise<Status[]>;
}

function argumentsOf(service: string | undefined, options: BrowserOptions): object {
  const { keep, leaseMs = LEASE_MS, mode, profile, cpus, pids, hostPort, ...rest } = options;
  return snakeCase({
    ...rest,
    leaseMs: keep ? undefined : leaseMs,
    live: mode === "live" || undefined,
    profileMode: service === "browser" ? profile?.mode : undefined,
    profileId: profile && "id" in profile ? profile.id : undefined,
    cpus: cpus?.toString(),
    pids: pids?.toString(),
    hostPort: hostPort?.map(String),
  });
}

export class Hutch {
  readonly sandboxes: Collection<SandboxOptions> = this.#collection("sandboxes");
  readonly browsers: Collection<BrowserOptions> = this.#collection("browsers", "browser");
  readonly desktops: Collection<DesktopOptions> = this.#collection("desktops", "desktop");
  readonly profiles = {
    list: (): Promise<Profile[]> => this.#transport.call("GET", "/v1/profiles"),
    remove: async (id: string): Promise<void> => {
      await this.#transport.call("DELETE", pathOf("profiles", id));
    },
  };
  readonly #transport: Transport;
  readonly #open = new Set<Session>();

  constructor({ url, key }: HutchOptions = {}) {
    this.#transport = new Transport(url, key);
  }

  #hold(status: Status, owned: boolean): Session {
    const session: Session = new Session(this.#transport, status, owned, () => this.#open.delete(session));
    this.#open.add(session);
    return session;
  }

  #collection(name: string, service?: string): Collection<BrowserOptions> {
    return {
      create: async (options = {}) => {
        const status = await this.#transport.call<Status>("POST", `/v1/${name}`, argumentsOf(service, options));
        return this.#hold(status, !options.keep && status.lease_ms !== undefined);
      },
      connect: async (sandboxId) => this.#hold(await this.#transport.call("GET", pathOf("sandboxes", sandboxId)), false),
      list: async () => {
        const all = await this.#transport.call<Status[]>("GET", "/v1/sandboxes");
        return all.filter((status) => !service || service in status.services);
      },
    };
  }

  /** Each has a name, a description and a schema, to give to a model. */
  tools(): Promise<Tool[]> {
    return this.#transport.call("GET", "/v1/tools");
  }

  /** Closes its sessions too. */
  async close(): Promise<void> {
    await Promise.all([...this.#open].map((session) => session.close()));
    await this.#transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
