/** Making and finding sandboxes. */
import { AlreadyExistsError, errorFrom } from "./errors.js";
import { refuseOthers, snakeCase, startArguments } from "./options.js";
import { type Hold, Session } from "./session.js";
import { pathOf, Transport } from "./transport.js";
import type { BrowserOptions, DesktopOptions, Profile, Pruned, SandboxOptions, Status, Tool } from "./types.js";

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

  constructor({ url, key, ...others }: HutchOptions = {}) {
    refuseOthers(others);
    this.#transport = new Transport(url, key);
  }

  #hold(status: Status, hold: Hold = {}): Session {
    const session: Session = new Session(this.#transport, status, hold, () => this.#open.delete(session));
    this.#open.add(session);
    return session;
  }

  async #create(path: string, args: Record<string, unknown>): Promise<Session> {
    const leased = "lease_ms" in args;
    const start = async (owned: boolean, more = {}) => {
      const status = await this.#transport.call<Status>("POST", path, { ...args, ...more });
      const renewed = status.lease_ms !== undefined;
      if (leased || !renewed) return this.#hold(status, { owned, renewed });
      const message = `sandbox "${status.name}" exists with a lease, so it would not stay`;
      throw errorFrom({ code: "already_exists", message, hint: "choose another name, or connect to it and fork it" });
    };
    if (!leased || !("name" in args) || args["must_be_new"]) return start(leased);
    // Only a sandbox that this call made is ours to delete.
    return start(true, { must_be_new: true }).catch((error: unknown) => {
      if (error instanceof AlreadyExistsError) return start(false);
      throw error;
    });
  }

  #collection(name: string, service?: string): Collection<BrowserOptions> {
    return {
      create: async (options = {}) => this.#create(`/v1/${name}`, startArguments(service, options)),
      connect: async (sandboxId) => this.#hold(await this.#transport.call("GET", pathOf("sandboxes", sandboxId))),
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

  /** Lists kept sandboxes and orphaned artifacts. With `yes`, it deletes them. */
  async prune(options: { olderThanMs?: number; yes?: boolean } = {}): Promise<Pruned> {
    return this.#transport.call("POST", "/v1/prune", snakeCase(options));
  }

  /** Closes its sessions too. */
  async close(): Promise<void> {
    const closings = [...this.#open].map((session) => session.close());
    await Promise.allSettled(closings);
    await this.#transport.close();
    await Promise.all(closings);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
