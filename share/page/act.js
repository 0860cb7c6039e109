// The page's side of browser_click, browser_fill and browser_upload. An answer with `error` is a refusal
// whose message follows the ref; with `passing`, trying again in a moment may help.
/* exported act */
function act(dom) {
  const { state, attribute, matches, tagOf, closest, squeeze, shorten, quote } = dom;
  const OPTIONS_LISTED = 40;
  const FRACTIONS = [0.5, 0.25, 0.75, 0.05, 0.95];
  const FORMATS = {
    color: "#rrggbb",
    date: "YYYY-MM-DD",
    "datetime-local": "YYYY-MM-DDThh:mm",
    month: "YYYY-MM",
    number: "a number",
    time: "hh:mm",
    week: "YYYY-Www",
  };

  const refusal = (code, message, more) => ({ error: { code, message, ...more } });
  const wrong = (message, hint) => refusal("invalid_argument", message, { hint });
  const notNow = (message, hint) => refusal("unavailable", message, { hint, passing: true });
  const brief = (text) => quote(shorten(text, 80));
  const boxOf = (element) => Element.prototype.getBoundingClientRect.call(element);
  const isDisabled = (element) =>
    matches(element, ":disabled") || closest(element, (each) => matches(each, "[aria-disabled=true]"));

  function describe(element) {
    const id = attribute(element, "id");
    const kind = attribute(element, "class");
    const mark = id ? ` id=${brief(id)}` : kind ? ` class=${brief(kind)}` : "";
    const text = squeeze(attribute(element, "aria-label") ?? element.innerText);
    return `<${shorten(tagOf(element), 40)}${mark}>${text ? ` ${brief(text)}` : ""}`;
  }

  function elementAt([x, y]) {
    let hit = document.elementFromPoint(x, y);
    for (let inner; hit && (inner = dom.rootOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) {
      if (inner.getRootNode() !== dom.rootOf(hit)) break;
      hit = inner;
    }
    return hit;
  }

  // Points within the part of each of an element's boxes that is in the viewport, the middle first.
  function pointsOn(element) {
    const boxes = [...Element.prototype.getClientRects.call(element)];
    const contents = new Range();
    contents.selectNodeContents(element);
    if (!boxes.some((box) => box.width && box.height)) boxes.push(...contents.getClientRects());
    return boxes.slice(0, 8).flatMap((box) => {
      const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
      const width = Math.min(box.right, innerWidth) - left;
      const height = Math.min(box.bottom, innerHeight) - top;
      if (width <= 0 || height <= 0) return [];
      return FRACTIONS.flatMap((down) =>
        FRACTIONS.map((across) => [Math.floor(left + width * across), Math.floor(top + height * down)]),
      );
    });
  }

  // Keeps the points at which a click reaches `element`, and prefers those on no other control within it.
  function reaching(element, points) {
    const isOurs = (each) => each === element || (tagOf(each) === "label" && each.control === element);
    const isControl = (each) => isOurs(each) || matches(each, "a[href], button, input, select, textarea");
    const hits = points.map(elementAt);
    const direct = hits.map((hit) => isOurs(closest(hit, isControl) ?? document.documentElement));
    const good = direct.includes(true) ? direct : hits.map((hit) => Boolean(closest(hit, isOurs)));
    if (good.includes(true)) {
      return {
        points: points.filter((_, index) => good[index]),
        hovered: matches(hits[good.indexOf(true)], ":is(*):hover"),
      };
    }
    const cover = hits.find(Boolean);
    if (!cover) return notNow("is outside the window, and scrolling does not bring it in");
    return notNow(`is covered by ${describe(cover)}`, "close or move what covers it, then try again");
  }

  function locate(element, { scroll }) {
    if (isDisabled(element)) return notNow("is disabled");
    const shown = (each) => dom.isDrawn(each) || getComputedStyle(each).display === "contents";
    let answer = notNow("is hidden");
    for (const target of [element, ...(element.labels ?? [])].filter(shown)) {
      const reveal = (block) =>
        Element.prototype.scrollIntoView.call(target, { block, inline: block, behavior: "instant" });
      if (scroll) reveal(scroll);
      let points = pointsOn(target);
      if (!points.length) {
        reveal("center");
        points = pointsOn(target);
      }
      if (points.length || boxOf(target).width) answer = reaching(element, points);
      if (answer.points) break;
    }
    return answer;
  }

  // Carries points from a frame's viewport into this document's.
  function lift(frame, { points }) {
    if (!dom.isDrawn(frame)) return notNow("is hidden");
    const box = boxOf(frame);
    const style = getComputedStyle(frame);
    const left = frame.clientLeft + parseFloat(style.paddingLeft);
    const top = frame.clientTop + parseFloat(style.paddingTop);
    const lifted = points.map(([x, y]) => [
      Math.round(box.left + ((left + x) * box.width) / frame.offsetWidth),
      Math.round(box.top + ((top + y) * box.height) / frame.offsetHeight),
    ]);
    return reaching(frame, lifted);
  }

  // A framework's own `value` setter lies in the page's world, so it takes these for a user's changes.
  function announce(element, init) {
    const Type = init ? InputEvent : Event;
    element.dispatchEvent(new Type("input", { bubbles: true, composed: true, ...init }));
    element.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function fillToggle(element, value) {
    const wanted = { true: true, false: false }[String(value).toLowerCase()];
    if (typeof wanted !== "boolean") return wrong("takes true or false as its value");
    if (dom.checkedState(element) === wanted) return { expected: wanted };
    if (!wanted && matches(element, "[type=radio i], [role=radio], [role=menuitemradio]")) {
      return wrong("is a radio button, which cannot be unchecked", "check another one of its group");
    }
    // A click takes a mixed box to one state or the other, so it may need a second.
    return { expected: wanted, clicks: dom.checkedState(element) === "mixed" ? 2 : 1 };
  }

  function fillSelect(select, value) {
    const names = [value].flat().map(String);
    if (!select.multiple && names.length !== 1) return wrong("takes exactly one option");
    const options = [...select.options];
    const chosen = new Set();
    for (const name of names) {
      const option =
        options.find((each) => squeeze(each.label) === squeeze(name)) ??
        options.find((each) => each.value === name) ??
        options.find((each) => squeeze(each.label).toLowerCase() === squeeze(name).toLowerCase());
      if (!option) {
        const listed = options.slice(0, OPTIONS_LISTED).map((each) => brief(each.label));
        return wrong(`has no option ${brief(name)}; its ${options.length} options: ${listed.join(", ")}`);
      }
      if (matches(option, ":disabled")) return wrong(`has the option ${brief(name)} disabled`);
      chosen.add(option);
    }
    select.focus();
    select.selectedIndex = -1;
    for (const option of chosen) option.selected = true;
    const expected = valueOf(select);
    announce(select);
    return { expected };
  }

  function fillField(field, text) {
    if (/^(button|submit|reset|image)$/.test(field.type)) return wrong("is a button", "use browser_click");
    if (field.type === "file") return wrong("is a file input", "use browser_upload");
    // A copy shows what the browser makes of the text, while the field still has its old value.
    const trial = field.cloneNode();
    trial.value = text;
    if (field.type === "range" && (!text.trim() || Number(trial.value) !== Number(text))) {
      const { min, max, step } = field;
      return wrong(`takes a number from ${min || 0} to ${max || 100}, in steps of ${step || 1}`);
    }
    const spoilt = field.type === "color" ? trial.value !== text.toLowerCase() : text && !trial.value;
    if (FORMATS[field.type] && spoilt) return wrong(`takes ${FORMATS[field.type]}, not ${brief(text)}`);
    if (field instanceof HTMLInputElement && /[\r\n]/.test(text)) return wrong("takes only one line");
    if (!FORMATS[field.type] && field.maxLength >= 0 && trial.value.length > field.maxLength) {
      return wrong(`takes at most ${field.maxLength} characters`);
    }
    field.focus();
    field.value = text;
    announce(field, { inputType: text ? "insertText" : "deleteContentBackward", data: text || null });
    return { expected: trial.value };
  }

  // Rich editors keep a model of their own, and follow only real input.
  function fillEditor(editor, text) {
    editor.focus();
    getSelection().selectAllChildren(editor);
    if (!editor.getRootNode().activeElement?.contains(editor)) return notNow("does not take the focus");
    return { expected: text, insert: text };
  }

  function fill(element, { value }) {
    if (isDisabled(element)) return notNow("is disabled");
    if (matches(element, "input[readonly], textarea[readonly], [aria-readonly=true]")) {
      return notNow("is read-only");
    }
    if (dom.checkedState(element) !== null) return fillToggle(element, value);
    if (![element, ...(element.labels ?? [])].some(dom.isDrawn)) return notNow("is hidden");
    const modal = document.querySelector("dialog:modal");
    if (modal && !closest(element, (each) => matches(each, ":modal"))) {
      return notNow(`is covered by ${describe(modal)}`);
    }
    if (element instanceof HTMLSelectElement) return fillSelect(element, value);
    const isField = matches(element, "input, textarea");
    if (!isField && !element.isContentEditable) {
      return wrong(`is ${describe(element)}, which takes no value`, "use browser_click");
    }
    if (typeof value === "boolean" || Array.isArray(value)) return wrong("takes text as its value");
    return (isField ? fillField : fillEditor)(element, String(value));
  }

  function valueOf(element) {
    if (element instanceof HTMLSelectElement) return Array.from(element.selectedOptions, (o) => o.label);
    const isField = matches(element, "input, textarea");
    return dom.checkedState(element) ?? (isField ? element.value : element.innerText);
  }

  function verify(element, { expected }) {
    const value = valueOf(element);
    if (JSON.stringify(value) === JSON.stringify(expected)) return {};
    const secret = matches(element, "[type=password i]") || state.secrets?.has(element);
    if (typeof value === "string" && !secret) {
      if (element.isContentEditable && squeeze(value) === squeeze(expected)) return {};
      // A mask may add punctuation or change the case, as for a telephone number.
      const essence = (text) => text.replace(/[\s\p{P}]/gu, "").toLowerCase();
      const masked = value.length >= expected.length && essence(value) === essence(expected);
      if (masked) return { value: shorten(value, 2000) };
    }
    return notNow(`did not keep the value${secret ? "" : `: the page made it ${brief(String(value))}`}`);
  }

  function fileInputOf(element) {
    const input = element instanceof HTMLLabelElement ? element.control : element;
    return input && matches(input, "input[type=file i]") ? input : null;
  }

  function planUpload(element) {
    if (isDisabled(element)) return notNow("is disabled");
    return { direct: Boolean(fileInputOf(element)) };
  }

  // The browser itself accepts any path, and would fail only when the form is sent.
  async function checkFiles({ paths }, trial) {
    for (const [index, path] of paths.entries()) {
      const file = trial.files[index];
      try {
        const reader = file.stream().getReader();
        await reader.read();
        await reader.cancel();
      } catch {
        return file?.size
          ? wrong(`cannot take ${quote(path)}: it is a folder, or is not readable`)
          : refusal("not_found", `cannot take ${quote(path)}: there is no such file in the sandbox`);
      }
    }
    return {};
  }

  function checkInput({ paths }, input) {
    if (input.webkitdirectory) return wrong("asks for a folder, and only files can be uploaded");
    return paths.length > 1 && !input.multiple ? wrong(`takes one file, not ${paths.length}`) : {};
  }

  const onElement = (step) => (request) => {
    const element = dom.find(request);
    return element ? step(element, request) : { gone: true };
  };
  return {
    locate: onElement(locate),
    lift: onElement(lift),
    fill: onElement(fill),
    verify: onElement(verify),
    planUpload: onElement(planUpload),
    fileInput: onElement(fileInputOf),
    trialInput: () => Object.assign(document.createElement("input"), { type: "file", multiple: true }),
    checkFiles,
    checkInput,
  };
}
