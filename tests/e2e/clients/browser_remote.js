// Usage: browser_remote.js playwright|puppeteer URL
//        browser_remote.js host PROGRAM
//
// Attaches a real client to a browser, then runs each line of its input as the body of an async
// function of `browser` and `state`, and prints the result as a line of JSON.
import { createInterface } from "node:readline";

const [library, url] = process.argv.slice(2);
const connectors = {
  playwright: async () => (await import("playwright-core")).chromium.connectOverCDP(url),
  // Playwright's own flags turn Chromium's background traffic off.
  host: async () =>
    (await import("playwright-core")).chromium.launch({
      executablePath: url,
      args: [
        "--host-resolver-rules=MAP *.example.com 127.0.0.1",
        "--ignore-certificate-errors",
        // Replaces Playwright's list, which turns off the storage partitioning that people have.
        "--disable-features=HttpsUpgrades,MediaRouter,OptimizationHints,Translate",
      ],
    }),
  puppeteer: async () => (await import("puppeteer-core")).connect({ browserWSEndpoint: url }),
};
const AsyncFunction = connectors.playwright.constructor;

const browser = await connectors[library]();
const state = {};
for await (const line of createInterface({ input: process.stdin })) {
  try {
    const value = await new AsyncFunction("browser", "state", JSON.parse(line))(browser, state);
    console.log(JSON.stringify({ value: value ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.stack }));
  }
}
process.exit(0);
