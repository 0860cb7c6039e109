// Runs in a world of its own in each tab on a display. CDP has no event for the tab that a person selects.
/* global hutchInFront */
if (window === top) {
  const report = () => hutchInFront(document.hidden ? "hidden" : "shown");
  addEventListener("visibilitychange", (event) => event.isTrusted && report(), true);
  addEventListener("focus", (event) => event.isTrusted && report());
  if (document.hidden || document.hasFocus()) report();
}
