// browser_read, for one document. Nothing here recurses, since a page may be of any depth.
/* exported read */
function read(dom) {
  const { state, attribute, matches, tagOf, squeeze, shorten, quote } = dom;
  const NAME_MAX = 300;
  const VALUE_MAX = 2000;
  const URL_MAX = 120;
  const OPTIONS_MAX = 25;
  const INDENT_MAX = 20;
  const NODES_MAX = 500000;
  const HOSTS_MAX = 2000;

  const words = (text) => new Set(text.split(/\s+/));
  const CONTROLS = words(`button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio
    option radio scrollbar searchbox slider spinbutton switch tab textbox treeitem`);
  const STRUCTURE = words(`alert alertdialog article banner blockquote cell columnheader complementary
    contentinfo dialog figure form grid gridcell group heading img list listitem log main menu menubar
    meter navigation progressbar radiogroup region row rowheader search status table tablist tabpanel
    toolbar tooltip tree treegrid`);
  const NAMED_BY_CONTENT = words(`button checkbox clickable link menuitem menuitemcheckbox menuitemradio
    option radio switch tab treeitem`);
  // Unless it has a name, one of these gives way to an only child.
  const WRAPPERS = words("article cell figure gridcell group list listitem region row table");
  const UNREAD = words("datalist defs desc head noscript script style template title");
  const OPAQUE = words("audio embed frame iframe img input meter progress select textarea video");
  const FRAMES = words("frame iframe");
  const TAG_ROLES = new Map(
    Object.entries({
      article: "article",
      aside: "complementary",
      audio: "audio",
      blockquote: "blockquote",
      button: "button",
      dialog: "dialog",
      fieldset: "group",
      figure: "figure",
      form: "form",
      frame: "iframe",
      iframe: "iframe",
      img: "img",
      li: "listitem",
      main: "main",
      menu: "list",
      meter: "meter",
      nav: "navigation",
      ol: "list",
      progress: "progressbar",
      search: "search",
      summary: "button",
      svg: "img",
      table: "table",
      td: "cell",
      textarea: "textbox",
      th: "cell",
      tr: "row",
      ul: "list",
      video: "video",
    }),
  );
  const INPUT_ROLES = {
    button: "button",
    checkbox: "checkbox",
    file: "button",
    image: "button",
    number: "spinbutton",
    radio: "radio",
    range: "slider",
    reset: "button",
    search: "searchbox",
    submit: "button",
  };
  const TELLING_TYPES = words("color date datetime-local email file month password tel time url week");
  const FLAGS = [
    ["disabled", ":disabled, [aria-disabled=true]"],
    ["readonly", "input[readonly], textarea[readonly], [aria-readonly=true]"],
    ["required", ":required, [aria-required=true]"],
    ["invalid", ":user-invalid, [aria-invalid=true]"],
    ["multiple", "select[multiple], input[multiple], [aria-multiselectable=true]"],
    ["selected", "[aria-selected=true]"],
    ["current", "[aria-current]:not([aria-current=false])"],
    ["expanded", "[aria-expanded=true], details[open] > summary"],
    ["collapsed", "[aria-expanded=false], details:not([open]) > summary"],
    ["focused", ":focus"],
  ];
  const ANY_FLAG = FLAGS.map(([, selector]) => selector).join();

  const isEditor = (element) =>
    element.isContentEditable === true && !element.parentElement?.isContentEditable;

  function roleOf(element, tag) {
    const given = attribute(element, "role")?.toLowerCase().split(/\s+/) ?? [];
    const known = given.find((role) => CONTROLS.has(role) || STRUCTURE.has(role));
    if (FRAMES.has(tag)) return "iframe";
    if (known) return known;
    if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
    if (tag === "select") return element.multiple || element.size > 1 ? "listbox" : "combobox";
    if (tag === "a" && attribute(element, "href") !== null) return "link";
    if (isEditor(element)) return "textbox";
    if (/^h[1-6]$/.test(tag)) return "heading";
    const role = TAG_ROLES.get(tag);
    const plain = given.includes("none") || given.includes("presentation");
    return plain && !CONTROLS.has(role) ? undefined : role;
  }

  // The start of an element's text, leaving out what fields hold.
  function textOf(element) {
    let text = "";
    const pending = [element];
    for (let budget = 500; pending.length && budget > 0 && text.length < 4 * NAME_MAX; budget--) {
      const node = pending.pop();
      if (node instanceof Text) text += node.data;
      if (!(node instanceof Element) || UNREAD.has(tagOf(node))) continue;
      if (node !== element && matches(node, "[hidden], [aria-hidden=true]")) continue;
      if (OPAQUE.has(tagOf(node))) text += ` ${attribute(node, "alt") ?? ""} `;
      else pending.push(...Array.prototype.slice.call(dom.childrenOf(node), 0, budget).reverse());
    }
    return squeeze(text);
  }

  // An element's own `labels` searches the whole document each time.
  const labelsByRoot = new Map();
  function labelsOf(element) {
    const root = Node.prototype.getRootNode.call(element);
    if (!labelsByRoot.has(root)) {
      labelsByRoot.set(root, Map.groupBy(root.querySelectorAll("label"), (label) => label.control));
    }
    return labelsByRoot.get(root).get(element) ?? [];
  }

  function nameOf(element, tag) {
    const ids = attribute(element, "aria-labelledby")?.split(/\s+/, 20) ?? [];
    const namers = ids.map((id) => Node.prototype.getRootNode.call(element).getElementById(id));
    const isButton = tag === "input" && ["button", "submit", "reset"].includes(element.type);
    return (
      squeeze(namers.filter(Boolean).map(textOf).join(" ")) ||
      squeeze(attribute(element, "aria-label")) ||
      squeeze(labelsOf(element).map(textOf).join(" ")) ||
      squeeze(isButton ? element.value || element.type : attribute(element, "alt")) ||
      squeeze(tag === "svg" ? element.querySelector(":scope > title")?.textContent : "")
    );
  }

  function valueOf(element, tag, role) {
    if (tag === "select") return Array.from(element.selectedOptions, (each) => each.label).join(", ");
    if (tag === "input" && element.type === "file") {
      return Array.from(element.files, (file) => file.name).join(", ");
    }
    if (tag === "input") return role === "button" || dom.isToggle(element) ? "" : element.value;
    if (["textarea", "progress", "meter"].includes(tag)) return String(element.value);
    return attribute(element, "aria-valuetext") ?? attribute(element, "aria-valuenow") ?? "";
  }

  // A field stays secret once it has been a password, as a "show password" button changes its type.
  function isSecret(element, tag) {
    if (tag !== "input") return false;
    state.secrets ??= new WeakSet();
    if (matches(element, "[type=password i], [autocomplete*=password i]")) state.secrets.add(element);
    return state.secrets.has(element);
  }

  function addressOf(link) {
    if (link.protocol === "javascript:" || attribute(link, "href") === "#") return "";
    return link.origin === location.origin ? link.pathname + link.search + link.hash : link.href;
  }

  function detailsOf(element, tag, role) {
    let text = "";
    if (role === "heading") {
      text += ` [level=${parseInt(attribute(element, "aria-level") ?? tag[1]) || 2}]`;
    }
    if (tag === "input" && TELLING_TYPES.has(element.type)) text += ` [type=${element.type}]`;
    const checked = dom.checkedState(element);
    if (checked) text += checked === "mixed" ? " [mixed]" : " [checked]";
    if (matches(element, ANY_FLAG)) {
      for (const [flag, selector] of FLAGS) if (matches(element, selector)) text += ` [${flag}]`;
    }
    const value = valueOf(element, tag, role);
    if (isSecret(element, tag)) text += value ? " [filled]" : "";
    else if (value) text += ` value=${quote(shorten(value, VALUE_MAX))}`;
    const address = element instanceof HTMLAnchorElement && addressOf(element);
    if (address) text += ` url=${quote(shorten(address, URL_MAX))}`;
    if (tag === "select") {
      const labels = Array.prototype.slice.call(element.options, 0, OPTIONS_MAX);
      const more = element.options.length - labels.length;
      const shown = labels.map((option) => quote(shorten(option.label, NAME_MAX))).join(", ");
      text += ` options=[${shown}${more ? `, and ${more} more` : ""}]`;
    }
    return text;
  }

  // The outline's entry for an element, or null if it only holds others.
  function entryOf(element, tag, style, outer) {
    let role = roleOf(element, tag);
    const clickable =
      (style.cursor === "pointer" && !outer.pointer && !outer.inControl && tag !== "label") ||
      (tag !== "body" && matches(element, "[onclick], [tabindex]:not([tabindex^='-'])"));
    // A label stands in for a control that is not drawn, as styled boxes and file buttons are.
    const standsIn = tag === "label" && element.control && !dom.isDrawn(element.control);
    const subject = standsIn ? element.control : element;
    if (standsIn) role = roleOf(subject, tagOf(subject));
    if (!role && !clickable) return null;
    return {
      role: role ?? "clickable",
      name: shorten(nameOf(subject, tagOf(subject)), NAME_MAX),
      hint: squeeze(attribute(element, "placeholder") || attribute(element, "title")),
      details: detailsOf(subject, tagOf(subject), role),
      control: clickable || CONTROLS.has(role) ? subject : null,
      frame: FRAMES.has(tag) ? element : null,
      children: [],
    };
  }

  // Folds a finished entry into as few lines as say the same, and returns what is left of it.
  function condense(entry) {
    const isWords = (each) => !each.control && !each.frame && !each.children.length;
    const repeats = (each, index, all) =>
      each.role === "text" &&
      (each.name === entry.name ||
        [all[index - 1], all[index + 1]].some((next) => next?.control && next.name === each.name));
    entry.children = entry.children.filter((...each) => !repeats(...each));
    const { role, children } = entry;
    if (role === "document") return entry;
    const onlyText = children.length === 1 && children[0].role === "text";
    if (!entry.name && role === "textbox" && children.every(isWords) && children.length) {
      entry.details += ` value=${quote(children.map((each) => each.name).join("\n"))}`;
      entry.children = [];
    } else if (!entry.name && (onlyText || NAMED_BY_CONTENT.has(role) || role === "row")) {
      if (children.every(isWords)) {
        entry.name = children.map((each) => each.name).join(role === "row" ? " | " : " ");
        entry.children = [];
      }
    }
    entry.name ||= shorten(entry.hint ?? "", NAME_MAX);
    if (entry.control || entry.frame || entry.name || entry.details) return entry;
    if (entry.children.length === 1 && WRAPPERS.has(role)) return entry.children[0];
    return entry.children.length || role === "cell" ? entry : null;
  }

  // The tree of entries. With `textOnly` it is flat, and has only text and frames.
  function survey(textOnly) {
    const top = { role: "document", children: [] };
    let run = "";
    let preformatted = false;
    const endRun = (entry) => {
      const name = textOnly && preformatted ? run.trimEnd() : squeeze(run);
      if (name) entry.children.push({ role: "text", name, details: "", children: [] });
      run = "";
      preformatted = false;
    };
    const levels = [{ nodes: [document.documentElement], next: 0, entry: top }];
    for (let count = 0; levels.length; count++) {
      const outer = levels.at(-1);
      top.incomplete ||= count > NODES_MAX;
      if (outer.next >= outer.nodes.length || top.incomplete) {
        levels.pop();
        if (outer.breaks) endRun(outer.entry);
        const left = outer.owns && condense(outer.entry);
        if (left) levels.at(-1).entry.children.push(left);
        continue;
      }
      const node = outer.nodes[outer.next++];
      if (node instanceof Text && outer.speaks) {
        run += node.data;
        preformatted ||= outer.preformatted;
      }
      if (!(node instanceof Element)) continue;
      const tag = tagOf(node);
      if (UNREAD.has(tag) || (!textOnly && matches(node, "[aria-hidden=true], [inert]"))) continue;
      const style = getComputedStyle(node);
      const { display } = style;
      if (display === "none") continue;
      const visible = style.visibility === "visible";
      const wanted = visible && (!textOnly || FRAMES.has(tag));
      const entry = wanted ? entryOf(node, tag, style, outer) : null;
      const inline = /^(inline|contents|ruby)/.test(display) && tag !== "br";
      const isCell = textOnly && display === "table-cell";
      if (isCell && run.trim()) run += " | ";
      else if (display.startsWith("inline-")) run += " ";
      const breaks = Boolean(entry) || !(inline || isCell);
      if (breaks) endRun(outer.entry);

      let nodes = OPAQUE.has(tag) || style.contentVisibility === "hidden" ? [] : dom.childrenOf(node);
      if (tag === "details" && !node.open) nodes = node.querySelectorAll(":scope > summary");
      levels.push({
        nodes,
        next: 0,
        entry: entry ?? outer.entry,
        owns: Boolean(entry),
        breaks,
        speaks: visible,
        preformatted: textOnly && style.whiteSpaceCollapse !== "collapse",
        pointer: style.cursor === "pointer",
        inControl: outer.inControl || NAMED_BY_CONTENT.has(entry?.role),
      });
    }
    endRun(top);
    return condense(top);
  }

  function lineOf(entry, depth) {
    const name = entry.name ? ` ${quote(entry.name)}` : "";
    const ref = entry.control ? ` [ref=${state.tag}${dom.numberOf(entry.control)}]` : "";
    return `${"  ".repeat(Math.min(depth, INDENT_MAX))}${entry.role}${name}${ref}${entry.details}\n`;
  }

  // Elements that may have a closed shadow root, which only the debugger can see.
  function possibleHosts(roots) {
    const hosts = [];
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) {
        const inner = dom.rootOf(element);
        const tag = tagOf(element);
        if (inner) roots.push(inner);
        else if (hosts.length === HOSTS_MAX) continue;
        else if (tag.includes("-")) hosts.push(element);
        else if (/^(div|span|section)$/.test(tag) && !element.firstChild && element.offsetHeight) {
          hosts.push(element);
        }
      }
    }
    return hosts;
  }

  return {
    hosts: ({ again }) => possibleHosts(again ? (state.newRoots ?? []).splice(0) : [document]),

    adopt(_, root) {
      state.closedRoots.set(root.host, root);
      (state.newRoots ??= []).push(root);
      return {};
    },

    // `parts` holds text, and {number, depth} where a frame's own text belongs.
    render({ tag, format, depth, room }) {
      state.tag ??= tag;
      const top = survey(format === "text");
      const parts = [""];
      const pending = top.children.map((entry) => [entry, depth]).reverse();
      while (pending.length && room > 0) {
        const [entry, level] = pending.pop();
        if (entry.role === "cell" && !entry.name && !entry.control && !entry.children.length) continue;
        const text = entry.frame ? "" : `${entry.name}\n`;
        const line = format === "text" ? text : lineOf(entry, level);
        parts[parts.length - 1] += line.length > room ? `${line.slice(0, room)}\n` : line;
        room -= line.length;
        if (entry.frame) parts.push({ number: dom.numberOf(entry.frame), depth: level + 1 }, "");
        for (const child of entry.children.toReversed()) pending.push([child, level + 1]);
      }
      return {
        tag: state.tag,
        url: location.protocol === "chrome-error:" ? null : shorten(location.href, 8192),
        title: shorten(document.title, 8192),
        parts,
        incomplete: top.incomplete || room < 0 || pending.length > 0,
      };
    },

    owner: (request) => [dom.find(request)],
  };
}
