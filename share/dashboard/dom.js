// Building the page. All markup is in index.html's templates, and data enters only as text.

/** An element as `root`, and its descendants by their data-slot. */
export function slots(root) {
  const named = [...root.querySelectorAll("[data-slot]")].map((node) => [node.dataset.slot, node]);
  return { root, ...Object.fromEntries(named) };
}

export function instantiate(template) {
  return slots(document.getElementById(template).content.firstElementChild.cloneNode(true));
}

/** Leaves equal text alone, so that a selection in it survives a refresh. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setState(node, state) {
  setText(node, state);
  node.dataset.state = state;
}

/**
 * Returns a function that makes the children of `parent` match a list, and keeps those that stay.
 * `create(item)` gives {root, update(item), close?()}.
 */
export function keyedList(parent, keyOf, create) {
  let views = new Map();
  return (items) => {
    const wanted = new Map(items.map((item) => [keyOf(item), item]));
    for (const [key, view] of views) {
      if (wanted.has(key)) continue;
      view.close?.();
      view.root.remove();
    }
    views = new Map([...wanted].map(([key, item]) => [key, views.get(key) ?? create(item)]));
    let next = parent.firstElementChild;
    for (const [key, view] of views) {
      view.update(wanted.get(key));
      if (view.root === next) next = next.nextElementSibling;
      else parent.insertBefore(view.root, next);
    }
  };
}

const toast = slots(document.getElementById("toast"));
toast.close.onclick = () => (toast.root.hidden = true);

export function notify(text) {
  toast.text.textContent = text;
  toast.root.hidden = false;
}

/** Runs `work` with its button busy. A failure is shown in `problem`, or else in the toast. */
export async function whileBusy(button, work, problem = toast.text) {
  button.disabled = true;
  problem.textContent = "";
  toast.root.hidden = true;
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    problem.textContent = error.message;
    toast.root.hidden = problem !== toast.text;
  } finally {
    button.disabled = false;
  }
}
