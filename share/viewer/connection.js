// The viewer's two connections to its keeper, which both come back by themselves.
import RFB from "./novnc/core/rfb.js";

const RETRY_FIRST_MS = 200;
const RETRY_MAX_MS = 2000;
const SILENCE_MS = 40000; // The keeper speaks every 15 s.

// Whoever knows this id drives when this page does, so it is kept nowhere else.
const viewer = [...crypto.getRandomValues(new Uint8Array(16))]
  .map((byte) => byte.toString(16).padStart(2, "0"))
  .join("");

// Nothing but the place that this script came from decides where it connects.
function socketUrl(name) {
  const url = new URL(`${name}?viewer=${viewer}`, import.meta.url);
  url.protocol = url.protocol.replace("http", "ws");
  return url.href;
}

class Backoff {
  #delay = RETRY_FIRST_MS;

  reset() {
    this.#delay = RETRY_FIRST_MS;
  }

  retry(action) {
    setTimeout(action, this.#delay);
    this.#delay = Math.min(this.#delay * 2, RETRY_MAX_MS);
  }
}

/** Who has control. `onState` gets each report, or null when the connection is lost. */
export class ControlConnection {
  #backoff = new Backoff();
  #onState;
  #socket;
  #silence;

  constructor(onState) {
    this.#onState = onState;
    this.#connect();
  }

  send(action) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ action }));
  }

  #connect() {
    this.#socket = new WebSocket(socketUrl("events"));
    this.#socket.onclose = () => this.#lose();
    this.#socket.onmessage = (event) => {
      this.#backoff.reset();
      this.#expectMore();
      this.#onState(JSON.parse(event.data));
    };
    this.#expectMore();
  }

  #expectMore() {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#lose(), SILENCE_MS);
  }

  #lose() {
    clearTimeout(this.#silence);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#onState(null);
    this.#backoff.retry(() => this.#connect());
  }
}

/** The picture, kept up for as long as it is wanted. `rfb` is noVNC's object while it is connected. */
export class ScreenConnection {
  rfb = null;
  #backoff = new Backoff();
  #attempt = null;
  #wanted = false;
  #element;
  #listeners;

  /** `listeners` has `change()` and `clipboard(text)`. */
  constructor(element, listeners) {
    this.#element = element;
    this.#listeners = listeners;
  }

  want(wanted) {
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    if (wanted) this.#connect();
    else this.#attempt?.disconnect();
  }

  #connect() {
    if (this.#attempt || !this.#wanted) return;
    const rfb = (this.#attempt = new RFB(this.#element, socketUrl("rfb")));
    rfb.background = "transparent";
    rfb.scaleViewport = true;
    rfb.addEventListener("clipboard", (event) => this.#listeners.clipboard(event.detail.text));
    rfb.addEventListener("connect", () => {
      this.rfb = rfb;
      this.#backoff.reset();
      this.#listeners.change();
    });
    rfb.addEventListener("disconnect", () => {
      this.rfb = this.#attempt = null;
      this.#listeners.change();
      this.#backoff.retry(() => this.#connect());
    });
  }
}
