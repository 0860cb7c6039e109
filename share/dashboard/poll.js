// Repeating a request: never two at once, and not while the page is hidden.

/** Runs `work`, which must not throw, now and `pauseMs` after each end. */
export function poll(pauseMs, work) {
  const life = new AbortController();
  let timer;
  let running = false;
  let overdue = false;

  async function now() {
    clearTimeout(timer);
    overdue = running;
    if (running || document.hidden || life.signal.aborted) return;
    running = true;
    await work();
    running = false;
    timer = setTimeout(now, overdue ? 0 : pauseMs);
  }

  document.addEventListener("visibilitychange", now, { signal: life.signal });
  timer = setTimeout(now);
  return { now, stop: () => life.abort() };
}
