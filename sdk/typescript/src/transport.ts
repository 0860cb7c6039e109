/** HTTP to a server: one at a URL, or else a private one that lives as long as this object. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

import { type ErrorBody, errorFrom } from "./errors.js";
import { invalid } from "./options.js";

/** Below the time for which the server keeps an idle connection. */
const IDLE_MS = 30_000;

/** Of a command's output or a file that is held in memory. The sandbox chooses how much there is. */
export const MAX_BYTES = 256 << 20;

export type Content = string | Uint8Array | Readable;

export function pathOf(collection: string, name: string): string {
  return `/v1/${collection}/${encodeURIComponent(name)}`;
}

export function unavailable(what: string, cause?: unknown, hint?: string): Error {
  const message = cause instanceof Error ? `${what}: ${cause.message}` : what;
  return errorFrom({ code: "unavailable", message, hint }, cause);
}

async function readWhole(response: Readable): Promise<Buffer> {
  try {
    return await buffer(response);
  } catch (error) {
    throw unavailable("the answer was cut short", error);
  }
}

function refusal(status: number, body: string): Error {
  try {
    return errorFrom((JSON.parse(body) as { error: ErrorBody }).error);
  } catch {
    return unavailable(`the server answered ${status}: ${body.slice(0, 500)}`);
  }
}

/** Once it is up, the child does not keep this program alive. */
async function socketOf(child: ChildProcess): Promise<string> {
  try {
    await once(child, "spawn");
  } catch (error) {
    throw unavailable("cannot run hutch", error, "put it on PATH, or give the URL and key of a server");
  }
  let said = "";
  for await (const chunk of child.stdout!.setEncoding("utf8")) {
    said += chunk as string;
    if (!said.startsWith('{"socket"') || !said.endsWith("\n")) continue;
    child.unref();
    (child.stdin as Socket).unref();
    return (JSON.parse(said) as { socket: string }).socket;
  }
  throw refusal(500, said);
}

export class Transport {
  readonly #url: URL | undefined;
  readonly #headers: Record<string, string> = {};
  readonly #agent: http.Agent;
  #server: { child: ChildProcess; socket: Promise<string> } | undefined;
  #closed = false;

  constructor(url = process.env["HUTCH_URL"], givenKey?: string) {
    const key = givenKey ?? process.env["HUTCH_API_KEY"];
    if (url && !key) throw invalid("a server needs its key", "give it, or set HUTCH_API_KEY");
    if (givenKey && !url) throw invalid("a key needs a server's URL", "give it, or set HUTCH_URL");
    if (url) this.#headers["Authorization"] = `Bearer ${key?.trim()}`;
    this.#url = url ? new URL(url) : undefined;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: IDLE_MS });
  }

  get #protocol() {
    return this.#url?.protocol === "https:" ? https : http;
  }

  get isRemote(): boolean {
    return this.#url !== undefined;
  }

  async #destination(path: string): Promise<[URL, http.RequestOptions]> {
    if (this.#closed) throw unavailable("this client has been closed");
    if (this.#url) return [this.#url, { path: this.#url.pathname.replace(/\/$/, "") + path }];
    if (!this.#server) {
      // In a session of its own, it outlasts a Ctrl-C for long enough to clean up.
      const child = spawn("hutch", ["serve", "--private", "--json"], {
        stdio: ["pipe", "pipe", "inherit"],
        detached: true,
      });
      this.#server = { child, socket: socketOf(child) };
    }
    return [new URL("http://hutch"), { path, socketPath: await this.#server.socket }];
  }

  /** A successful response, still to be read. */
  async open(method: string, path: string, args: object = {}, content?: Content): Promise<Readable> {
    const inBody = method === "POST" && content === undefined;
    const given = Object.entries(inBody ? {} : args).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
    const [url, options] = await this.#destination(query.size ? `${path}?${query.toString()}` : path);
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = this.#protocol.request(url, { ...options, method, headers: this.#headers, agent: this.#agent });
      request.on("response", resolve);
      request.on("error", (error) => reject(unavailable("the connection to Hutch failed", error)));
      if (content instanceof Readable) content.on("error", (error) => request.destroy(error)).pipe(request);
      else request.end(inBody ? JSON.stringify(args) : content);
    });
    const status = response.statusCode ?? 0;
    if (status >= 300) throw refusal(status, (await readWhole(response)).toString());
    return response;
  }

  async read(method: string, path: string, args?: object, content?: Content): Promise<Buffer> {
    return readWhole(await this.open(method, path, args, content));
  }

  async call<Result>(method: string, path: string, args?: object): Promise<Result> {
    return JSON.parse((await this.read(method, path, args)).toString()) as Result;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#agent.destroy();
    const child = this.#server?.child;
    if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
    child.ref();
    child.stdin?.end();
    await once(child, "exit");
  }
}
