// Settles once a whole frame has been drawn, so that a scroll made by the compositor has reached the page.
new Promise((resolve) => {
  requestAnimationFrame(() => requestAnimationFrame(resolve));
});
