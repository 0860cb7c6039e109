/** A sandbox, with whatever browser or desktop it has. */
import { setTimeout as sleep } from "node:timers/promises";

import type { Browser } from "playwright-core";

import { errorFrom, InvalidArgumentError, NotFoundError, UnavailableError } from "./errors.js";
import { Files } from "./files.js";
import { refuseOthers, snakeCase } from "./options.js";
import { type ExecResult, type Output, Process } from "./process.js";
import { pathOf, type Transport } from "./transport.js";
import type { CommandOptions, Status, ToolResult } from "./types.js";

const RENEWALS_PER_LEASE = 6;
const POLL_MS = 250;

interface Control {
  control: "agent" | "human";
  handed_back_ms?: number;
}

/** @internal */
export interface Hold {
  /** Closing deletes the sandbox. */
  owned?: boolean;
  /** Its lease is kept alive meanwhile. */
  renewed?: boolean;
}

export class Session {
  readonly files: Files;
  readonly sandboxId: string;
  readonly #transport: Transport;
  readonly #path: string;
  readonly #onClose: () => void;
  readonly #renewal: NodeJS.Timeout | undefined;
  readonly #connections: Browser[] = [];
  readonly #created: number;
  #status: Status;
  #owned: boolean;

  /** @internal */
  constructor(transport: Transport, status: Status, { owned = false, renewed }: Hold, onClose: () => void) {
    this.#transport = transport;
    this.#status = status;
    this.#owned = owned;
    this.#created = status.created;
    this.#onClose = onClose;
    this.sandboxId = status.name;
    this.#path = pathOf("sandboxes", status.name);
    this.files = new Files(transport, this.#path);
    // A private server renews by itself.
    if (renewed && transport.isRemote) {
      this.#renewal = setInterval(() => this.#renew(), status.lease_ms! / RENEWALS_PER_LEASE).unref();
    }
  }

  /** After any other failure the server may be restarting. */
  #renew(): void {
    this.#ask("POST", "/renew").catch((error: unknown) => {
      if (error instanceof NotFoundError || error instanceof InvalidArgumentError) clearInterval(this.#renewal);
    });
  }

  #ask<Result>(method: string, path = "", args?: object): Promise<Result> {
    return this.#transport.call(method, this.#path + path, args);
  }

  /** As of the last status. */
  #link(key: "cdp_url" | "viewer_url" | "watch_url" | "display_url"): string | undefined {
    return Object.values(this.#status.services).find((service) => service[key])?.[key];
  }

  get cdpUrl(): string | undefined {
    return this.#link("cdp_url");
  }

  get viewerUrl(): string | undefined {
    return this.#link("viewer_url");
  }

  get watchUrl(): string | undefined {
    return this.#link("watch_url");
  }

  get displayUrl(): string | undefined {
    return this.#link("display_url");
  }

  async status(): Promise<Status> {
    return (this.#status = await this.#ask("GET"));
  }

  /** Starts a command line for the shell, or a program with its arguments. */
  async spawn(command: string | string[], options: CommandOptions & { stdin?: boolean } = {}): Promise<Process> {
    const what = typeof command === "string" ? { command } : { argv: command };
    return Process.start(this.#transport, `${this.#path}/exec`, snakeCase(what, options));
  }

  /** Runs a command to its end. An exit status other than 0 is no exception. */
  async exec(
    command: string | string[],
    options: CommandOptions & {
      input?: string | Uint8Array;
      onOutput?: (output: Output) => void;
      maxBytes?: number;
    } = {},
  ): Promise<ExecResult> {
    const { input, onOutput, maxBytes, ...rest } = options;
    const running = await this.spawn(command, snakeCase(rest, { stdin: input !== undefined }));
    const feed = async () => {
      try {
        if (input !== undefined) await running.write(input, { end: true });
      } catch (error) {
        // It may not read it all.
        if (!(error instanceof NotFoundError || error instanceof UnavailableError)) throw error;
      }
    };
    try {
      return (await Promise.all([running.wait(onOutput, { maxBytes }), feed()]))[0];
    } finally {
      running.close();
    }
  }

  /** Calls one of `hutch tools`, with its arguments as that names them. */
  call(tool: string, args: Record<string, unknown> = {}): Promise<ToolResult> {
    return this.#ask("POST", `/tools/${encodeURIComponent(tool)}`, args);
  }

  async screenshot(options: { format?: "png" | "jpeg"; maxWidth?: number } = {}): Promise<Buffer> {
    const { image } = await this.call("computer_screenshot", snakeCase(options));
    if (image!.painted === false) process.emitWarning(image!.detail!);
    return Buffer.from(image!.data, "base64");
  }

  async portUrl(port: number): Promise<string> {
    return (await this.#ask<{ url: string }>("POST", "/port", { port })).url;
  }

  /** Returns the link to VS Code. */
  async startIde(folder?: string): Promise<string> {
    this.#status = await this.#transport.call("POST", "/v1/ides", { name: this.sandboxId, folder });
    return this.#status.services["ide"]!.url!;
  }

  /** Opens the browser, unless it is open, and returns its CDP URL. */
  async startBrowser(): Promise<string> {
    await this.status();
    if (!this.cdpUrl) this.#status = await this.#transport.call("POST", "/v1/browsers", { name: this.sandboxId });
    return this.cdpUrl!;
  }

  /** Needs the package playwright-core. Connect again after a person has had control. */
  async connectPlaywright(): Promise<Browser> {
    const { chromium } = await import("playwright-core");
    const browser = await chromium.connectOverCDP(await this.startBrowser());
    this.#connections.push(browser);
    return browser;
  }

  /** Tells, or sets, who drives the screen. */
  async control(who?: "agent" | "human"): Promise<"agent" | "human"> {
    return (await this.#ask<Control>("POST", "/control", { who })).control;
  }

  /** Waits until a person, who has control or is yet to take it, hands it back. */
  async waitForHandback({ timeoutMs = Infinity, ...others } = {}): Promise<void> {
    refuseOthers(others);
    const deadline = performance.now() + timeoutMs;
    const handedBack = async () => (await this.#ask<Control>("POST", "/control")).handed_back_ms;
    const unchanged = [await handedBack(), undefined];
    while (unchanged.includes(await handedBack())) {
      const message = `nobody handed control back in ${timeoutMs} ms`;
      if (performance.now() > deadline) throw errorFrom({ code: "timeout", message });
      await sleep(POLL_MS);
    }
  }

  async allow(rule: string): Promise<void> {
    await this.#ask("POST", "/net/allow", { rule });
  }

  async deny(rule: string): Promise<void> {
    await this.#ask("POST", "/net/deny", { rule });
  }

  async pause(): Promise<void> {
    await this.#ask("POST", "/pause");
  }

  async resume(): Promise<void> {
    await this.#ask("POST", "/resume");
  }

  /** Ends its processes and keeps its files. `ended` names what had to be cut short. */
  async stop(options: { timeoutMs?: number } = {}): Promise<Status> {
    return (this.#status = await this.#ask("POST", "/stop", snakeCase(options)));
  }

  /** Starts it again after a stop. */
  async start(): Promise<void> {
    await this.status(); // A start would make a new one in place of one that is gone.
    this.#status = await this.#transport.call("POST", "/v1/sandboxes", { name: this.sandboxId });
  }

  /** `force` replaces an image that has this name. */
  async snapshot(template: string, options: { force?: boolean } = {}): Promise<void> {
    await this.#ask("POST", "/snapshot", snakeCase({ template }, options));
  }

  /** Makes a copy, which stays until it is removed. */
  async fork(name: string): Promise<void> {
    await this.#ask("POST", "/fork", { new: name });
  }

  /** Deletes it, whoever made it. `force` is as for `hutch rm`. */
  async remove(options: { force?: boolean } = {}): Promise<void> {
    await this.#ask("DELETE", "", snakeCase(options));
    this.#owned = false;
    clearInterval(this.#renewal);
  }

  /** Deletes it if this program made it without `keep`, and its lease has not lapsed. */
  async close(): Promise<void> {
    this.#onClose();
    clearInterval(this.#renewal);
    await Promise.allSettled(this.#connections.splice(0).map((browser) => browser.close()));
    if (!this.#owned) return;
    this.#owned = false;
    try {
      // After a lapse it is kept for its work, or the name is another sandbox's.
      const { lease_ms: lease, created } = await this.status();
      if (lease !== undefined && created === this.#created) await this.remove();
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
