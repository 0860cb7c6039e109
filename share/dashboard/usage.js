// A sandbox's use of resources.
import { instantiate, setText } from "./dom.js";
import { bytes } from "./format.js";

export function createUsage() {
  const view = instantiate("usage");
  return {
    root: view.root,
    update({ usage, cpu }) {
      view.root.hidden = !usage;
      if (!usage) return;
      setText(view.cpu, cpu === undefined ? "–" : `${Math.round(cpu * 100)}%`);
      setText(view.memory, bytes(usage.memory));
      setText(view.pids, String(usage.pids));
    },
  };
}
