export { Hutch, type HutchOptions } from "./client.js";
export * from "./errors.js";
export type { Files } from "./files.js";
export type { ExecResult, Output, Process } from "./process.js";
export type { Session } from "./session.js";
export type * from "./types.js";
