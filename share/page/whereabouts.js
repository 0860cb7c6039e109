// What browser_navigate reports. Chromium's own error pages have an address that is not the tab's.
({
  url: location.protocol === "chrome-error:" ? null : location.href.slice(0, 8192),
  title: String(document.title).slice(0, 8192),
  status: location.protocol.startsWith("http")
    ? performance.getEntriesByType("navigation")[0]?.responseStatus
    : 0,
});
