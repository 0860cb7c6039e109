// The checks of `hutch probe`, in order. They hold for any screen: the page may lie anywhere on it,
// and a wheel notch may be of any size. Each ends by waiting for the last event that it causes.
"use strict";

(() => {
  const { attempt, call, check, expect, forget, seen } = globalThis.probe;
  const [pad, field, scroller, source, target, swatch] = "pad field scroller source target swatch"
    .split(" ")
    .map((id) => document.getElementById(id));

  const MARKER = { colour: [255, 0, 255], side: 20 };
  const COLOUR_SLACK = 12;
  const BUTTONS = ["left", "middle", "right", "back", "forward"];

  let display; // the screen's size, and as x and y the page's corner on it

  // Places are in the page's pixels, until onScreen() converts one.
  function within(element, across = 0.5, down = 0.5) {
    const box = element.getBoundingClientRect();
    return { x: Math.round(box.x + box.width * across), y: Math.round(box.y + box.height * down) };
  }

  // A display takes quick clicks at one place for a double click, so each gets a place of its own.
  let spots = 0;
  function spot() {
    spots++;
    return within(pad, 0.2 + 0.15 * (spots % 5), 0.2 + 0.2 * (spots % 4));
  }

  const onScreen = ({ x, y }) => ({
    x: display.x + Math.round(x * devicePixelRatio),
    y: display.y + Math.round(y * devicePixelRatio),
  });
  const path = (...places) => places.map(onScreen).map(({ x, y }) => [x, y]);
  const presses = () => seen("mousedown", "mouseup");
  const keys = () => seen("keydown", "keyup");
  const lastMove = () => seen("mousemove").at(-1);
  const down = (more) => ({ type: "mousedown", ...more });
  const up = (more) => ({ type: "mouseup", ...more });
  const keyDown = (key, held = "") => ({ type: "keydown", key, held });
  const keyUp = (key, held = "") => ({ type: "keyup", key, held });
  const turned = (axis) => seen("wheel").reduce((sum, event) => sum + event[axis], 0);

  function focus(element) {
    field.value = "";
    element.focus();
  }

  async function decode(image) {
    const bytes = Uint8Array.from(atob(image.data), (character) => character.charCodeAt(0));
    const bitmap = await createImageBitmap(new Blob([bytes]));
    const { width, height } = bitmap;
    const canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    canvas.drawImage(bitmap, 0, 0);
    const { data } = canvas.getImageData(0, 0, width, height);
    const shows = (x, y, colour) =>
      colour.every((level, i) => Math.abs(data[(y * width + x) * 4 + i] - level) <= COLOUR_SLACK);
    return { ...image, width, height, shows };
  }

  const screenshot = async (args) => decode((await call("screenshot", args)).image);

  function findMarker({ width, height, shows }) {
    const steps = [...Array(MARKER.side).keys()];
    for (let y = 0; y < height; y++)
      for (let x = 0; x < width; x++)
        if (steps.every((i) => shows(x + i, y, MARKER.colour) && shows(x, y + i, MARKER.colour)))
          return { x, y, width, height };
    return null;
  }

  // Turns the swatch a colour, and waits for the pictures from `take` to show it where `locate` says.
  async function expectSwatch(colour, take, locate) {
    swatch.style.background = `rgb(${colour})`;
    let picture;
    const look = async () => {
      picture = await take();
      const { x, y } = locate(picture);
      return { swatchInPicture: picture.shows(Math.floor(x), Math.floor(y), colour) };
    };
    await expect(look, { swatchInPicture: true });
    return picture;
  }

  function swatchRegion() {
    return path(within(swatch, 0, 0), within(swatch, 0.9, 0.9)).flat();
  }

  async function expectRefusal(tool, args) {
    const { error } = await attempt(tool, args);
    if (error?.code !== "invalid_argument")
      throw { expected: `invalid_argument for ${JSON.stringify(args)}`, got: error ?? "success" };
  }

  // Input keeps its order, so once this key is in, so is all that came before it.
  async function expectOnlyAPlainKey() {
    await call("key", { keys: "z" });
    await expect(() => keys().slice(-2), [keyDown("z"), keyUp("z")]);
  }

  check(
    "a screenshot shows the page",
    async () => {
      await call("keyboard_up");
      const look = async () => ({ markerInPicture: Boolean((display = findMarker(await screenshot()))) });
      await expect(look, { markerInPicture: true });
    },
    { vital: true },
  );

  check(
    "the pointer moves to where the screenshot shows",
    async () => {
      const place = spot();
      await call("pointer_move", onScreen(spot()));
      await call("pointer_move", onScreen(place));
      await expect(lastMove, place);
    },
    { vital: true },
  );

  check(
    "a click gives the page the focus",
    async () => {
      await call("click", onScreen(within(field)));
      const state = () => ({
        clicks: seen("click").length,
        pageHasFocus: document.hasFocus(),
        element: document.activeElement.id,
      });
      await expect(state, { clicks: 1, pageHasFocus: true, element: "field" });
    },
    { vital: true },
  );

  check("the pointer's position is known", async () => {
    const place = onScreen(spot());
    await call("pointer_move", place);
    await expect(() => call("pointer_position"), place);
  });

  BUTTONS.forEach((name, button) =>
    check(`click: ${name} button`, async () => {
      const place = spot();
      await call("click", { ...onScreen(place), button: name });
      await expect(presses, [down({ button, ...place }), up({ button, buttons: 0, ...place })]);
    }),
  );

  check("click: where the pointer is", async () => {
    const place = spot();
    await call("pointer_move", onScreen(place));
    await call("click");
    await expect(() => seen("click"), [place]);
  });

  check("click: double", async () => {
    await call("click", { ...onScreen(spot()), count: 2 });
    const clicks = [1, 2].map((detail) => ({ type: "click", detail }));
    await expect(() => seen("click", "dblclick"), [...clicks, { type: "dblclick", detail: 2 }]);
  });

  check("click: triple", async () => {
    await call("click", { ...onScreen(spot()), count: 3 });
    await expect(() => seen("click").map((event) => event.detail), [1, 2, 3]);
  });

  check("click: modifiers last for that click only", async () => {
    await call("click", { ...onScreen(spot()), modifiers: ["Control", "Shift"] });
    await call("click", onScreen(spot()));
    await expect(() => seen("click"), [{ held: "Control+Shift" }, { held: "" }]);
  });

  check("a button stays down between calls", async () => {
    const [from, to] = [spot(), spot()];
    await call("pointer_down", onScreen(from));
    await call("pointer_move", onScreen(to));
    await expect(lastMove, { buttons: 1, ...to });
    await call("pointer_up");
    await expect(presses, [down({ buttons: 1, ...from }), up({ buttons: 0, ...to })]);
  });

  check("drag: along a path", async () => {
    const [from, via, to] = [within(pad, 0.2, 0.2), within(pad, 0.8, 0.3), within(pad, 0.3, 0.8)];
    await call("drag", { path: path(from, via, to), duration_ms: 200 });
    await expect(presses, [down(from), up(to)]);
    // The browser merges moves that come within one frame, so the corner itself may be missing.
    const wentRound = seen("mousemove").some(({ x, buttons }) => buttons === 1 && x > to.x);
    await expect(() => ({ wentRound }), { wentRound: true });
  });

  check("drag: HTML drag and drop", async () => {
    await call("drag", { path: path(within(source), within(target)), duration_ms: 200 });
    await expect(() => seen("dragstart", "drop"), [{ type: "dragstart" }, { type: "drop", data: "cargo" }]);
  });

  for (const [direction, x, y] of [
    ["down", 0, 1],
    ["up", 0, -1],
    ["right", 1, 0],
    ["left", -1, 0],
  ])
    check(`scroll: ${direction}`, async () => {
      const place = spot();
      await call("scroll", { ...onScreen(place), direction, amount: 1 });
      await expect(() => seen("wheel"), [place]);
      await expect(() => [turned("deltaX"), turned("deltaY")].map(Math.sign), [x, y]);
    });

  check("scroll: the amount counts notches", async () => {
    await call("scroll", { ...onScreen(spot()), direction: "down", amount: 1 });
    await expect(() => seen("wheel").length, 1);
    const notch = turned("deltaY");
    forget();
    await call("scroll", { direction: "down", amount: 4 });
    await expect(() => ({ notches: Math.round(turned("deltaY") / notch) }), { notches: 4 });
  });

  check("scroll: moves what is under the pointer", async () => {
    await call("scroll", { ...onScreen(within(scroller, 0.3, 0.3)), direction: "down" });
    await expect(() => ({ scrolled: scroller.scrollTop > 0 }), { scrolled: true });
  });

  for (const [name, text] of [
    ["all printable ASCII", String.fromCharCode(...Array.from({ length: 95 }, (_, i) => 32 + i))],
    ["accents, CJK and joined emoji", "ÀÉÑÖÜ àéñöüß Ωж 漢字かな한글 👩‍👩‍👧 👍🏽"],
  ])
    check(`type: ${name}`, async () => {
      focus(field);
      await call("type", { text });
      await expect(() => ({ text: field.value, pastes: seen("paste").length }), { text, pastes: 0 });
      await expectOnlyAPlainKey();
    });

  check("type: newline is Enter and tab is Tab", async () => {
    focus(pad);
    await call("type", { text: "a\n\t" });
    await expect(keys, ["a", "Enter", "Tab"].flatMap((key) => [keyDown(key), keyUp(key)]));
  });

  check("key: W3C, xdotool and common names", async () => {
    const names = { Escape: "Escape", esc: "Escape", Return: "Enter", Page_Down: "PageDown" };
    focus(pad);
    for (const name of Object.keys(names)) await call("key", { keys: name });
    await expect(() => seen("keyup"), Object.values(names).map((key) => ({ key, code: key })));
  });

  check("key: a chord goes down in order and up in reverse", async () => {
    focus(pad);
    await call("key", { keys: "ctrl+a" });
    const held = "Control";
    await expect(keys, [keyDown("Control", held), keyDown("a", held), keyUp("a", held), keyUp("Control")]);
  });

  check("key: editing keys act, and repeat", async () => {
    const state = () => ({ text: field.value, selected: field.selectionEnd - field.selectionStart });
    focus(field);
    await call("type", { text: "abcdef" });
    await call("key", { keys: "Backspace", repeat: 2 });
    await call("key", { keys: ["Control", "a"] });
    await expect(state, { text: "abcd", selected: 4 });
    await expectOnlyAPlainKey();
  });

  check("held Shift: typing, and its release", async () => {
    focus(field);
    await call("keyboard_down", { keys: "Shift" });
    await call("key", { keys: "a" });
    await call("type", { text: "b" });
    await call("keyboard_up", { keys: "Shift" });
    await expect(() => keys().at(-1), keyUp("Shift"));
    await expect(() => field.value, "AB");
  });

  check("held Shift: a click, a drag and a scroll", async () => {
    const held = "Shift";
    focus(pad);
    await call("keyboard_down", { keys: held });
    await call("click", onScreen(spot()));
    await call("drag", { path: path(spot(), spot()) });
    await call("scroll", { direction: "down", amount: 1 });
    await call("keyboard_up");
    const carried = ["mousedown", "mouseup", "mousedown", "mouseup", "wheel"].map((type) => ({ type, held }));
    await expect(() => seen("mousedown", "mouseup", "wheel", "keyup"), [...carried, keyUp(held)]);
  });

  check("bad input is refused, and leaves nothing held", async () => {
    focus(pad);
    await expectRefusal("key", { keys: "Control+NoSuchKey" });
    await expectRefusal("click", { x: display.width, y: 0, modifiers: ["Shift"] });
    await expectRefusal("drag", { path: [...path(spot()), [0, -1]] });
    await expectOnlyAPlainKey();
    await expect(presses, []);
  });

  for (const [vendor, click, type] of [
    ["Anthropic", ({ x, y }) => ({ action: "left_click", coordinate: [x, y] }), { action: "type" }],
    ["OpenAI", (place) => ({ type: "click", button: "left", ...place }), { type: "type" }],
  ])
    check(`action: ${vendor}'s objects`, async () => {
      const place = spot();
      await call("action", { action: click(onScreen(place)) });
      await expect(() => seen("click"), [place]);
      focus(field);
      await call("action", { action: { ...type, text: "ok" } });
      await expect(() => [field.value, seen("keyup").length], ["ok", 2]);
    });

  check("wait: takes its time", async () => {
    const began = performance.now();
    await call("wait", { ms: 100 });
    const waited = performance.now() - began;
    if (waited < 100) throw { expected: "100 ms or more", got: `${waited} ms` };
  });

  check("screenshot: after an input call", async () => {
    const move = { ...onScreen(spot()), screenshot: true };
    const take = async () => decode((await call("pointer_move", move)).image);
    await expectSwatch([0, 96, 192], take, () => onScreen(within(swatch)));
  });

  check("screenshot: JPEG", async () => {
    const take = () => screenshot({ format: "jpeg" });
    const picture = await expectSwatch([192, 96, 0], take, () => onScreen(within(swatch)));
    await expect(() => [picture.mime_type, picture.data.slice(0, 4)], ["image/jpeg", "/9j/"]);
  });

  check("frame_id: a point on a scaled screenshot", async () => {
    const width = Math.floor(display.width / 2);
    const scale = ({ x, y }) => ({ x: (x * width) / display.width, y: (y * width) / display.width });
    const take = () => screenshot({ max_width: width });
    const picture = await expectSwatch([0, 160, 64], take, () => scale(onScreen(within(swatch))));
    await expect(() => picture, { width });
    const place = spot();
    await call("click", { ...scale(onScreen(place)), frame_id: picture.frame_id });
    await expect(() => seen("click"), [place], 2);
  });

  check("frame_id: a point on a cropped screenshot", async () => {
    const region = swatchRegion();
    const [left, top, right, bottom] = region;
    const picture = await expectSwatch([96, 0, 160], () => screenshot({ region }), () => ({ x: 2, y: 2 }));
    await expect(() => picture, { width: right - left, height: bottom - top });
    const place = within(swatch);
    const { x, y } = onScreen(place);
    await call("click", { x: x - left, y: y - top, frame_id: picture.frame_id });
    await expect(() => seen("click"), [place]);
  });
})();
