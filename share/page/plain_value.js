// Runs on the result of browser_evaluate. Gives its JSON text inside an array, or null past `limit`
// characters. What JSON cannot hold becomes a string that describes it.
// eslint-disable-next-line no-unused-vars
async function plainValue(limit) {
  "use strict";
  const DEPTH_MAX = 100;
  const MARKUP_MAX = 1000;
  const tooLarge = {};
  const ancestors = new Set();
  let room = limit;

  function spend(characters) {
    if ((room -= characters) < 0) throw tooLarge;
  }

  function describeNode(node) {
    const markup = node.outerHTML ?? node.nodeValue ?? node.nodeName;
    return markup.length > MARKUP_MAX ? `${markup.slice(0, MARKUP_MAX)}…` : markup;
  }

  // Not instanceof, which fails for the objects of another frame.
  function convertObject(object) {
    const kind = Object.prototype.toString.call(object).slice(8, -1);
    if (object.window === object) return "[Window]";
    if (kind !== "Object" && object.nodeType && object.cloneNode) return describeNode(object);
    if (["Error", "DOMException", "RegExp", "Promise"].includes(kind)) return String(object);
    if (typeof object.toJSON === "function") return convert(object.toJSON());
    if (kind === "ArrayBuffer") return convert(new Uint8Array(object));
    if (object[Symbol.iterator]) return Array.from(object, convert);
    const copy = Object.create(null);
    for (const key in object) {
      spend(key.length);
      copy[key] = convert(object[key]);
    }
    return copy;
  }

  function convertAny(value) {
    if (value === undefined || value === null) return null;
    if (typeof value === "boolean" || Number.isFinite(value)) return value;
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object") return String(value);
    if (ancestors.has(value)) return "[Circular]";
    if (ancestors.size >= DEPTH_MAX) return "[Too deep]";
    ancestors.add(value);
    try {
      return convertObject(value);
    } catch (error) {
      if (error === tooLarge) throw error;
      return `[${error}]`;
    } finally {
      ancestors.delete(value);
    }
  }

  function convert(value) {
    const plain = convertAny(value);
    spend(typeof plain === "string" ? plain.length + 2 : 2);
    return plain;
  }

  const value = await this;
  try {
    const text = JSON.stringify([convert(value)]);
    return text.length > limit ? null : text;
  } catch (error) {
    if (error === tooLarge) return null;
    throw error;
  }
}
