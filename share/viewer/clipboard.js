// The clipboard, both ways. It needs no permission: text goes in with a paste event, and comes out
// just after the person has pressed something, so a sandbox cannot fill their clipboard at will.
import keysyms from "./novnc/core/input/keysym.js";

// As in browsers' own shortcuts, a key that has no Latin letter counts by its place.
function letterOf(event) {
  if (event.code !== "KeyV" || event.key.codePointAt(0) < 128) return event.key;
  return event.shiftKey ? "V" : "v";
}

const isPasteKey = (event) =>
  ((event.ctrlKey || event.metaKey) && !event.altKey && letterOf(event).toLowerCase() === "v") ||
  (event.shiftKey && event.key === "Insert");

export class Clipboard {
  #box;
  #driver;
  #lastPasted = null;
  #localIsStale = false; // Something was copied inside, and the browser would not take it.
  #pasteKey = null;

  /** `driver()` gives noVNC's object if this page may send input. */
  constructor(screen, box, driver) {
    this.#box = box;
    this.#driver = driver;
    box.addEventListener("input", () => this.#send(box.value));
    screen.addEventListener("keydown", (event) => this.#onKey(event), { capture: true });
    document.addEventListener("paste", (event) => this.#onPaste(event));
  }

  /** The sandbox's clipboard has changed. */
  async receive(raw) {
    const text = (this.#box.value = raw.replaceAll("\r\n", "\n"));
    this.#localIsStale = true;
    if (!this.#driver() || navigator.userActivation?.isActive === false) return;
    try {
      await navigator.clipboard.writeText(text);
      this.#localIsStale = false;
    } catch {
      // The box has the text.
    }
  }

  /** A hand-back empties the sandbox's clipboard, so the next paste must bring its text. */
  forget() {
    this.#box.value = "";
    this.#lastPasted = null;
  }

  #send(text) {
    this.#localIsStale = false;
    this.#driver()?.clipboardPasteFrom(text);
  }

  // noVNC would cancel the key, and with it the paste event. It is held back until the text has gone.
  #onKey(event) {
    if (!isPasteKey(event) || !this.#driver()) return;
    event.stopPropagation();
    this.#pasteKey = event;
    setTimeout(() => this.#pressPasteKey()); // With nothing to paste, there may be no event.
  }

  #onPaste(event) {
    if (event.target === this.#box) return;
    const text = event.clipboardData.getData("text/plain");
    const isOld = this.#localIsStale && text === this.#lastPasted;
    this.#lastPasted = text;
    if (text && !isOld) this.#send((this.#box.value = text));
    this.#pressPasteKey();
  }

  #pressPasteKey() {
    const [event, rfb] = [this.#pasteKey, this.#driver()];
    this.#pasteKey = null;
    if (!event || !rfb) return;
    // On Windows, noVNC holds Ctrl back until the next key event, in case it is half of AltGr.
    event.target.dispatchEvent(new KeyboardEvent("keyup", { key: event.key, code: event.code }));
    const withCommandKey = event.metaKey && !event.ctrlKey;
    if (withCommandKey) {
      // noVNC has sent a Mac's Command keys as Alt and Super. Control comes first, as a tap of Alt
      // alone would move the focus to a menu.
      rfb.sendKey(keysyms.XK_Control_L, "ControlLeft", true);
      rfb.sendKey(keysyms.XK_Alt_L, "MetaLeft", false);
      rfb.sendKey(keysyms.XK_Super_L, "MetaRight", false);
    }
    rfb.sendKey(event.key === "Insert" ? keysyms.XK_Insert : letterOf(event).codePointAt(0), event.code);
    if (withCommandKey) rfb.sendKey(keysyms.XK_Control_L, "ControlLeft", false);
  }
}
