// The page's half of `hutch probe`: it records events, and runs the checks as a series of steps.
// The command calls next() for a step: a tool call to make, a check's verdict, or the end. It gives
// a call's outcome to hear(), as pieces of JSON.
"use strict";

globalThis.probe = (() => {
  const PATIENCE_MS = 5000;
  const POLL_MS = 10;
  const MODIFIERS = ["Alt", "Control", "Meta", "Shift"];
  const RECORDED =
    "mousedown mouseup mousemove click dblclick contextmenu wheel keydown keyup paste dragstart drop";

  const checks = [];
  const events = [];
  let heard = "";
  let deliver;
  let resume = runChecks;

  function record(event) {
    const { type, key, code, button, buttons, detail, deltaX, deltaY } = event;
    const held = MODIFIERS.filter((name) => event.getModifierState?.(name)).join("+");
    const place = { x: event.clientX, y: event.clientY };
    const data = event.dataTransfer?.getData("text/plain");
    events.push({ type, key, code, button, buttons, detail, deltaX, deltaY, held, data, ...place });
  }

  // Keeps the browser from acting on input: menus, shortcuts, zoom, and the back and forward buttons.
  function guard() {
    const [pad, source, target] = ["pad", "source", "target"].map((id) => document.getElementById(id));
    const prevent = (event) => event.preventDefault();
    for (const type of ["keydown", "keyup", "wheel", "mouseup", "auxclick", "contextmenu"])
      pad.addEventListener(type, prevent, { passive: false });
    for (const type of ["dragenter", "dragover", "drop"]) target.addEventListener(type, prevent);
    source.addEventListener("dragstart", (event) => event.dataTransfer.setData("text/plain", "cargo"));
  }

  // Answers the pending next() with a step, and settles at the following one.
  function step(message) {
    deliver(message);
    return new Promise((resolve) => (resume = resolve));
  }

  // A tool call's outcome: {result} or {error}.
  async function attempt(tool, args = {}) {
    heard = "";
    await step({ tool: `computer_${tool}`, arguments: args });
    return JSON.parse(heard);
  }

  async function call(tool, args) {
    const { result, error } = await attempt(tool, args);
    if (error) throw { expected: `computer_${tool} to succeed`, got: error };
    return result;
  }

  // The part of `got` that `expected` speaks of. A place within `slack` pixels counts as the same.
  function project(got, expected, slack, name) {
    if (Array.isArray(got) && Array.isArray(expected))
      return got.map((each, i) => project(each, expected[i] ?? expected.at(-1), slack));
    if (got instanceof Object && expected instanceof Object) {
      const members = Object.keys(expected).map((key) => [key, project(got[key], expected[key], slack, key)]);
      return Object.fromEntries(members);
    }
    return (name === "x" || name === "y") && Math.abs(got - expected) <= slack ? expected : (got ?? null);
  }

  // On a display, input reaches the page some time after its call returns, and so does a paint the screen.
  async function expect(observe, expected, slack = devicePixelRatio === 1 ? 0 : 1) {
    const deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      const got = project(await observe(), expected, slack);
      if (JSON.stringify(got) === JSON.stringify(expected)) return;
      if (performance.now() > deadline) throw { expected, got };
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  async function runChecks() {
    for (const type of RECORDED.split(" ")) addEventListener(type, record, { capture: true, passive: true });
    guard();
    for (const { name, run, vital } of checks) {
      let failure;
      try {
        await run();
      } catch (thrown) {
        failure = thrown instanceof Error ? { expected: "no exception", got: String(thrown) } : thrown;
        await attempt("keyboard_up");
        await attempt("pointer_up");
      }
      events.length = 0;
      await step({ check: name, passed: !failure, ...failure });
      if (failure && vital) break;
    }
    await step({ done: true });
  }

  return {
    next: () =>
      new Promise((resolve) => {
        deliver = resolve;
        resume();
      }),
    hear(piece) {
      heard += piece;
    },
    // Nothing runs after a vital check fails: input would land outside the page.
    check(name, run, { vital = false } = {}) {
      checks.push({ name, run, vital });
    },
    // The events of some types since the check began.
    seen: (...types) => events.filter((event) => types.includes(event.type)),
    forget() {
      events.length = 0;
    },
    attempt,
    call,
    expect,
  };
})();
