// Drives one Chromium tab. Each line of input is a step as JSON, and each line of output its result.

import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [peer, baseURL, scripts] = process.argv.slice(2);
const require = createRequire(`${peer}/`);
const axe = require("axe-core");
const WIDE = { width: 1360, height: 900 };
const NARROW = { width: 390, height: 844 };

const browser = await require("playwright-core").chromium.launch({
  executablePath: `${peer}/bin/chromium`,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
  ],
});
const context = await browser.newContext({ baseURL, viewport: WIDE, javaScriptEnabled: scripts === "true" });
context.setDefaultTimeout(60_000);
const page = await context.newPage();

const faults = [];
page.on("pageerror", (error) => faults.push(`script: ${error}`));
page.on("console", (message) => {
  if (message.text().includes("Content Security Policy")) faults.push(message.text());
});

const visible = (locator) => locator.filter({ visible: true });

async function violations(colorScheme) {
  await page.emulateMedia({ colorScheme });
  const tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];
  const found = await page.evaluate((runOnly) => window.axe.run({ runOnly, resultTypes: ["violations"] }), tags);
  return found.violations.map(({ id, nodes: [node] }) => `${colorScheme}: ${id}: ${node.html}\n${node.failureSummary}`);
}

async function photograph(name) {
  const folder = process.env.CRIER_SCREENSHOTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

const steps = {
  visit: async (path) => (await page.goto(path)).status(),
  setCookie: (name, value) => {
    const domain = new URL(baseURL).hostname;
    const secure = name.startsWith("__");
    return context.addCookies([{ name, value, url: `${secure ? "https" : "http"}://${domain}`, secure }]);
  },
  press: async (name) => {
    const named = (role) => page.getByRole(role, { name, exact: true });
    const dialog = page.locator(":popover-open");
    const control = (await dialog.count()) ? dialog.getByRole("button", { name, exact: true }) : named("button").or(named("link"));
    await visible(control).first().click();
    await page.waitForLoadState();
  },
  click: (selector) => visible(page.locator(selector)).first().click(),
  fill: (label, text) => visible(page.getByLabel(label, { exact: true })).first().fill(text),
  choose: (label, option) => visible(page.getByLabel(label, { exact: true })).first().selectOption({ label: option }),
  drag: (from, to) => page.locator(from).first().dragTo(page.locator(to).first()),
  see: (text) => visible(page.getByText(text)).first().waitFor(),
  text: (selector) => page.locator(selector).first().innerText(),
  url: () => page.url(),
  run: (body) => new steps.visit.constructor("page", "context", body)(page, context),
  audit: async (name) => {
    await page.waitForLoadState();
    await page.evaluate(axe.source);
    const found = await violations("dark");
    await photograph(`${name}-dark`);
    found.push(...(await violations("light")));
    await photograph(name);
    await page.setViewportSize(NARROW);
    await photograph(`${name}-narrow`);
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) {
      found.push("the page is wider than a phone");
    }
    await page.setViewportSize(WIDE);
    return [...found, ...faults.splice(0)];
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...args] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: await steps[step](...args) }));
  } catch (error) {
    const shown = await page.locator("body").innerText({ timeout: 2000 }).catch(() => "");
    console.log(JSON.stringify({ error: `${error}\n${page.url()} shows:\n${shown}` }));
  }
}
await browser.close();
