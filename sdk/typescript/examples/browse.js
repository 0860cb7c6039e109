// Loads a page with Playwright, and counts its words with a command beside the browser.
// Usage: node browse.js URL
import { Hutch } from "hutch";

const hutch = new Hutch();
try {
  const session = await hutch.browsers.create();
  const browser = await session.connectPlaywright();
  const page = await browser.contexts()[0].newPage();
  await page.goto(process.argv[2]);
  await session.files.write("page.txt", await page.innerText("body"));
  const { stdout } = await session.exec("wc -w < page.txt");
  console.log(await page.title(), "has", stdout.trim(), "words");
} finally {
  await hutch.close();
}
