/** A sandbox's files. A relative path starts at /workspace, and a write appears whole or not at all. */
import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { open, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";

import { errorFrom } from "./errors.js";
import { refuseOthers } from "./options.js";
import { MAX_BYTES, type Transport, unavailable } from "./transport.js";
import type { Listing } from "./types.js";

export class Files {
  readonly #transport: Transport;
  readonly #sandbox: string;

  /** @internal */
  constructor(transport: Transport, sandboxPath: string) {
    this.#transport = transport;
    this.#sandbox = sandboxPath;
  }

  async read(path: string, options?: { maxBytes?: number }): Promise<string> {
    return (await this.readBytes(path, options)).toString();
  }

  async readBytes(path: string, { maxBytes = MAX_BYTES, ...others } = {}): Promise<Buffer> {
    refuseOthers(others);
    const response = await this.#transport.open("GET", `${this.#sandbox}/files`, { path });
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        if ((size += chunk.length) > maxBytes) break;
        chunks.push(chunk);
      }
    } catch (error) {
      throw unavailable("the file was cut short", error);
    }
    if (size <= maxBytes) return Buffer.concat(chunks);
    const hint = "download it, or raise maxBytes";
    throw errorFrom({ code: "too_large", message: `${path} is over ${maxBytes} bytes`, hint });
  }

  async write(path: string, content: string | Uint8Array): Promise<void> {
    await this.#transport.read("PUT", `${this.#sandbox}/files`, { path }, content);
  }

  async upload(local: string, path: string): Promise<void> {
    const content = (await open(local)).createReadStream();
    try {
      await this.#transport.read("PUT", `${this.#sandbox}/files`, { path }, content);
    } finally {
      content.destroy();
    }
  }

  async download(path: string, local: string): Promise<void> {
    const draft = join(dirname(local), `.hutch-${randomUUID()}`);
    const mode = (await stat(local).catch(() => undefined))?.mode;
    const response = await this.#transport.open("GET", `${this.#sandbox}/files`, { path });
    try {
      await pipeline(response, createWriteStream(draft, { flags: "wx", mode }));
      await rename(draft, local);
    } catch (error) {
      const isCut = (error as NodeJS.ErrnoException).code === "ECONNRESET";
      throw isCut ? unavailable("the file was cut short", error) : error;
    } finally {
      await rm(draft, { force: true });
    }
  }

  list(path = "."): Promise<Listing> {
    return this.#transport.call("POST", `${this.#sandbox}/tools/file_list`, { path });
  }
}
