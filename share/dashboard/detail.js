// One sandbox's page. A panel lives on behind the others, so a shell or a takeover survives a change of tab.
import { actionButtons } from "./actions.js";
import { createArtifacts } from "./artifacts.js";
import { instantiate, keyedList, setState, setText } from "./dom.js";
import { createFacts } from "./facts.js";
import { createNetwork } from "./network.js";
import { isUsable, noticeOf, pageOf, screenOf, stateOf } from "./sandboxes.js";
import { createScreen } from "./screen.js";
import { createTerminal } from "./terminal.js";
import { createUsage } from "./usage.js";

const isOpen = (sandbox) => !sandbox.restricted;
const isAlive = (sandbox) => isOpen(sandbox) && ["running", "paused"].includes(sandbox.state);

// The first that applies is the default. create(name) gives {root, update(sandbox), close?()}.
const TABS = [
  { id: "screen", label: "Screen", create: createScreen, applies: (it) => isUsable(it) && screenOf(it) },
  { id: "terminal", label: "Terminal", create: createTerminal, applies: isAlive },
  { id: "details", label: "Details", create: createFacts, applies: () => true },
  { id: "network", label: "Network", create: createNetwork, applies: isOpen },
  { id: "recordings", label: "Recordings", create: createArtifacts, applies: isOpen },
];

function createTab(name, { id, label }) {
  const { root } = instantiate("tab");
  root.textContent = label;
  root.href = pageOf(name, id);
  return { root, update: ({ isCurrent }) => (root.ariaCurrent = isCurrent ? "page" : null) };
}

function createPage({ sandbox: { name } }) {
  const page = instantiate("sandbox");
  const usage = createUsage();
  const showActions = actionButtons(page.actions, name);
  const showTabs = keyedList(page.tabs, (tab) => tab.id, (tab) => createTab(name, tab));
  const showPanels = keyedList(page.panels, (tab) => tab.id, (tab) => {
    const panel = tab.create(name);
    return {
      ...panel,
      update({ sandbox, isCurrent }) {
        panel.root.hidden = !isCurrent;
        panel.update(sandbox);
      },
    };
  });
  const opened = new Set();
  page.usage.replaceWith(usage.root);
  page.name.textContent = name;

  return {
    root: page.root,
    close: () => showPanels([]),
    update({ sandbox, tabId }) {
      const offered = TABS.filter((tab) => tab.applies(sandbox));
      const current = offered.find((tab) => tab.id === tabId) ?? offered[0];
      const tabs = offered.map((tab) => ({ ...tab, sandbox, isCurrent: tab === current }));
      const ideUrl = sandbox.services.ide?.url;
      opened.add(current.id);
      setState(page.state, stateOf(sandbox));
      setText(page.banner, [noticeOf(sandbox), sandbox.hint].filter(Boolean).join("; "));
      page.ide.hidden = !ideUrl;
      if (ideUrl) page.ide.href = ideUrl;
      usage.update(sandbox);
      showActions(sandbox);
      showTabs(tabs);
      showPanels(tabs.filter((tab) => opened.has(tab.id)));
    },
  };
}

const root = document.getElementById("detail");
const showPages = keyedList(root, ({ sandbox }) => sandbox.name, createPage);

export function showDetail(sandbox, tabId) {
  root.hidden = false;
  showPages([{ sandbox, tabId }]);
}

export function hideDetail() {
  root.hidden = true;
  showPages([]);
}
