// What the other scripts here share. Each runs in an isolated world of one document, where the page can
// reach neither our variables nor our prototypes. src/confined/tools/browser/document.c calls them.
/* exported dom */
function dom() {
  const state = (globalThis.hutchState ??= {
    tag: null, // the letters that begin this document's refs
    numbers: new WeakMap(),
    elements: [null], // weak references, by number
    closedRoots: new WeakMap(), // by host
  });

  // The fields of a form hide its members of the same name, in every world.
  const unbound = (fn) => Function.prototype.call.bind(fn);
  const getter = (type, name) => unbound(Object.getOwnPropertyDescriptor(type.prototype, name).get);
  const attribute = unbound(Element.prototype.getAttribute);
  const matches = unbound(Element.prototype.matches);
  const tagOf = getter(Element, "localName");
  const openRoot = getter(Element, "shadowRoot");
  const childNodes = getter(Node, "childNodes");
  const parentNode = getter(Node, "parentNode");

  const rootOf = (element) => openRoot(element) ?? state.closedRoots.get(element);

  // Children as they are drawn: through shadow roots and slots.
  function childrenOf(element) {
    const slotted = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return slotted.length ? slotted : childNodes(rootOf(element) ?? element);
  }

  function parentOf(node) {
    if (node instanceof ShadowRoot) return node.host;
    const parent = parentNode(node);
    const slots = parent instanceof Element ? rootOf(parent)?.querySelectorAll("slot") : null;
    return [...(slots ?? [])].find((slot) => slot.assignedNodes().includes(node)) ?? parent;
  }

  function closest(node, wanted) {
    while (node && !(node instanceof Element && wanted(node))) node = parentOf(node);
    return node;
  }

  function numberOf(element) {
    if (!state.numbers.has(element)) {
      state.numbers.set(element, state.elements.push(new WeakRef(element)) - 1);
    }
    return state.numbers.get(element);
  }

  function find({ tag, number }) {
    const element = tag === state.tag ? state.elements[number]?.deref() : null;
    return element?.isConnected && element.ownerDocument === document ? element : null;
  }

  const squeeze = (text) => (text ?? "").replace(/[\s\p{Cc}\u200b]+/gu, " ").trim();
  const shorten = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

  // Page text stays within its quotes and its line, and holds nothing that looks like a ref.
  const quote = (text) =>
    JSON.stringify(text.toWellFormed())
      .replace(/[\u0085\u2028\u2029]/g, "\\n")
      .replace(/\[(ref)=/gi, "[$1 =");

  const isToggle = (element) => matches(element, "input[type=checkbox i], input[type=radio i]");

  // true, false, "mixed", or null for what cannot be checked.
  function checkedState(element) {
    if (isToggle(element)) return element.indeterminate ? "mixed" : element.checked;
    const said = attribute(element, "aria-checked") ?? attribute(element, "aria-pressed");
    if (said !== null) return said === "mixed" ? said : said === "true";
    return matches(element, "[role=checkbox], [role=radio], [role=switch]") ? false : null;
  }

  const isDrawn = (element) =>
    Element.prototype.checkVisibility.call(element, { visibilityProperty: true });

  return {
    state,
    attribute,
    matches,
    tagOf,
    rootOf,
    childrenOf,
    closest,
    numberOf,
    find,
    squeeze,
    shorten,
    quote,
    isToggle,
    checkedState,
    isDrawn,
  };
}
