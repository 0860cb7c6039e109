// Calls to the server. The key stays in this tab, and travels only in a header.
const ANSWER_MS = 30_000;
const STORED_AS = "hutch-key";

export const session = {
  key: sessionStorage.getItem(STORED_AS),
  onchange() {},
  /** Null signs out. */
  setKey(key, reason = "") {
    this.key = key;
    if (key) sessionStorage.setItem(STORED_AS, key);
    else sessionStorage.removeItem(STORED_AS);
    this.onchange(reason);
  },
};

export const sandboxPath = (name, rest = "") => `sandboxes/${encodeURIComponent(name)}${rest}`;

/** Returns a successful Response. `body` is bytes, or else goes as JSON. */
export async function request(method, path, body, signal = AbortSignal.timeout(ANSWER_MS)) {
  const { key } = session;
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    headers: { Authorization: `Bearer ${key}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) session.setKey(null, "That is not this server's key.");
  // A proxy's own error is not JSON.
  const { error } = await response.json().catch(() => ({}));
  const lines = error ? [error.message, error.hint] : [`The server answered ${response.status}.`];
  throw Object.assign(new Error(lines.filter(Boolean).join("\n")), { status: response.status });
}

export const call = async (...args) => (await request(...args)).json();

/** For what may take minutes, such as a start. */
export const callSlowly = (method, path, body) => call(method, path, body, AbortSignal.timeout(600_000));

/** The values in a response that has one on each line. */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}
