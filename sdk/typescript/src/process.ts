/** A running command, and its output. */
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

import { type ErrorBody, errorFrom } from "./errors.js";
import { refuseOthers, snakeCase } from "./options.js";
import { MAX_BYTES, type Transport, unavailable } from "./transport.js";

const STREAMS = ["stdout", "stderr"] as const;

/** A character that is split between pieces is in the later one's `text`. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Buffer;
  text: string;
}

export interface ExecResult {
  /** 128+N for signal N, 124 for a timeout, and 126 or 127 as in a shell. */
  exitCode: number;
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
  stderrBytes: Buffer;
  timedOut: boolean;
  outOfMemory: boolean;
}

interface Event {
  id?: string | number;
  stdout?: string;
  stderr?: string;
  exit_code?: number;
  timed_out?: boolean;
  out_of_memory?: boolean;
  error?: ErrorBody;
}

/** Unlike readline, this reads no further than it is asked to. */
async function* eventsOf(response: Readable): AsyncGenerator<Event, undefined> {
  let rest = "";
  try {
    for await (const chunk of response.setEncoding("utf8")) {
      const lines = (rest + (chunk as string)).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line) as Event;
    }
  } catch (error) {
    throw unavailable("the command's output was cut short", error);
  }
}

/** Iterate over it for output as it comes. A command whose output is not read is held up. */
export class Process implements AsyncIterable<Output> {
  readonly #transport: Transport;
  readonly #response: Readable;
  readonly #events: AsyncGenerator<Event, undefined>;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  #path = "";
  #end: Event | undefined;

  private constructor(transport: Transport, response: Readable) {
    this.#transport = transport;
    this.#response = response;
    this.#events = eventsOf(response);
  }

  /** @internal */
  static async start(transport: Transport, path: string, args: object): Promise<Process> {
    const started = new Process(transport, await transport.open("POST", path, args));
    started.#path = `${path}/${(await started.#event()).id}`;
    return started;
  }

  async #event(): Promise<Event> {
    const { value } = await this.#events.next();
    if (!value) throw unavailable("the command's output ended without its exit status");
    if (!value.error || value.exit_code !== undefined) return value;
    this.close();
    throw errorFrom(value.error);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Output, undefined> {
    while (!this.#end) {
      const event = await this.#event();
      if (event.exit_code !== undefined) {
        this.#end = event;
        await this.#events.next(); // Reading to the end frees the connection.
        const text = `hutch: ${event.error?.message}\n`;
        if (event.error) yield { stream: "stderr", data: Buffer.from(text), text };
      }
      for (const stream of STREAMS) {
        const data = Buffer.from(event[stream] ?? "", "base64");
        if (data.length > 0) yield { stream, data, text: this.#decoders[stream].write(data) };
      }
    }
  }

  /**
   * Waits for the end. The result has the output that iterating has not taken. Past `maxBytes` of that, it closes
   * the command and throws a TooLargeError.
   */
  async wait(onOutput?: (output: Output) => void, { maxBytes = MAX_BYTES, ...others } = {}): Promise<ExecResult> {
    refuseOthers(others);
    const kept = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    let size = 0;
    for await (const output of this) {
      if ((size += output.data.length) > maxBytes) {
        this.close();
        const hint = "iterate over spawn(), send the output to a file, or raise maxBytes";
        throw errorFrom({ code: "too_large", message: `the command printed over ${maxBytes} bytes`, hint });
      }
      kept[output.stream].push(output.data);
      onOutput?.(output);
    }
    const stdoutBytes = Buffer.concat(kept.stdout);
    const stderrBytes = Buffer.concat(kept.stderr);
    return {
      exitCode: this.#end!.exit_code!,
      stdout: stdoutBytes.toString(),
      stderr: stderrBytes.toString(),
      stdoutBytes,
      stderrBytes,
      timedOut: this.#end!.timed_out ?? false,
      outOfMemory: this.#end!.out_of_memory ?? false,
    };
  }

  /** Sends input to a command that was started with `stdin: true`. */
  async write(data: string | Uint8Array, options: { end?: boolean } = {}): Promise<void> {
    await this.#transport.read("POST", `${this.#path}/stdin`, snakeCase(options), data);
  }

  async signal(signal: number): Promise<void> {
    await this.#transport.call("POST", `${this.#path}/signal`, { signal });
  }

  async resize(rows: number, columns: number): Promise<void> {
    await this.#transport.call("POST", `${this.#path}/resize`, { rows, columns });
  }

  /** Ends the command and its children, unless it has `detach`. */
  close(): void {
    this.#response.destroy();
  }
}
