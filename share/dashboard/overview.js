// A card for every sandbox.
import { actionButtons } from "./actions.js";
import { instantiate, keyedList, setState, setText, slots } from "./dom.js";
import { bytes, pairs } from "./format.js";
import { createPicture } from "./picture.js";
import { noticeOf, pageOf, stateOf } from "./sandboxes.js";
import { createUsage } from "./usage.js";

const THUMBNAIL_WIDTH = 480;

function createCard({ name }) {
  const card = instantiate("card");
  let title = "";
  let summary = "";
  const showCaption = () => setText(card.caption, (card.name.title = title || summary));
  const picture = createPicture(THUMBNAIL_WIDTH, (text) => {
    title = text;
    showCaption();
  });
  const usage = createUsage();
  const showActions = actionButtons(card.actions, name, { brief: true });
  card.picture.replaceWith(picture.root);
  card.usage.replaceWith(usage.root);
  card.name.textContent = name;
  card.name.href = pageOf(name);
  return {
    root: card.root,
    close: picture.close,
    update(sandbox) {
      const traits = [`${sandbox.template} template`, ...pairs(sandbox.labels)];
      summary = noticeOf(sandbox) ?? traits.join(" · ");
      card.caption.classList.toggle("whole", Boolean(noticeOf(sandbox)));
      showCaption();
      setState(card.state, stateOf(sandbox));
      picture.update(sandbox);
      usage.update(sandbox);
      showActions(sandbox);
    },
  };
}

const view = slots(document.getElementById("overview"));
const showCards = keyedList(view.cards, (sandbox) => sandbox.name, createCard);

function matches(sandbox) {
  const wanted = view.filter.value.trim().toLowerCase();
  const words = [sandbox.name, sandbox.state, stateOf(sandbox), ...pairs(sandbox.labels)];
  return words.some((text) => text.toLowerCase().includes(wanted));
}

export function showOverview(list) {
  const shown = list.filter(matches);
  const running = list.filter(({ state }) => state === "running").length;
  const memory = list.reduce((sum, { usage }) => sum + (usage?.memory ?? 0), 0);
  setText(view.totals, list.length ? `${running} of ${list.length} running · ${bytes(memory)} of memory` : "");
  view.root.hidden = false;
  view.none.hidden = list.length > 0;
  view.filter.hidden = !list.length;
  view.unmatched.hidden = shown.length > 0 || !list.length;
  view.filter.oninput = () => showOverview(list);
  showCards(shown);
}

export function hideOverview() {
  view.root.hidden = true;
  showCards([]);
}
