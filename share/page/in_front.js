// Runs in a world of its own in each tab on a display. CDP has no event for the tab that a person selects.
/* global hutchInFront */
if (window === top) {
  // The keeper adds the function a moment after the document has begun.
  const report = (triesLeft = 100) => {
    if (globalThis.hutchInFront) hutchInFront(document.hidden ? "hidden" : "shown");
    else if (triesLeft > 0) setTimeout(report, 100, triesLeft - 1);
  };
  addEventListener("visibilitychange", (event) => event.isTrusted && report(), true);
  // A tab that comes to the front can get the focus before it learns that it is visible.
  addEventListener("focus", (event) => event.isTrusted && !document.hidden && report());
  if (document.hidden || document.hasFocus()) report();
}
