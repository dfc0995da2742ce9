// Spares the composer its page loads: steps that only reshape the form happen in place.

import { parse, send } from "./crier.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("composer"));
let edits = 0;

/**
 * Swaps in the form that the server answers with.
 * @param {[string, string][]} extra Fields to send besides the form's own.
 * @returns {Promise<void>}
 */
async function step(extra) {
  const sentAfter = edits;
  const page = await send(form.action, form, undefined, extra).then(parse).catch(() => null);
  // The answer lacks what was typed while it was on its way.
  if (edits !== sentAfter) return step(extra);
  const fresh = page?.getElementById(form.id);
  const focused = document.activeElement?.id ?? "";
  if (!fresh) return report("Crier did not answer as expected. What you wrote is still here; try again.", true);
  form.replaceChildren(...fresh.childNodes);
  const parts = form.querySelectorAll("textarea[name=part]");
  const next = (focused && document.getElementById(focused)) || parts[parts.length - 1];
  if (next instanceof HTMLElement) next.focus();
  form.dispatchEvent(new Event("input"));
}

/**
 * @param {string} message
 * @param {boolean} isProblem
 */
function report(message, isProblem) {
  const status = document.getElementById("upload-status");
  status?.replaceChildren(message);
  status?.classList.toggle("problem", isProblem);
}

/** @param {HTMLInputElement} input */
async function upload(input) {
  /** @type {[string, string][]} */
  const attached = [];
  const problems = [];
  for (const file of [...(input.files ?? [])]) {
    report(`Uploading ${file.name}…`, false);
    const body = new FormData();
    body.append("csrf", new FormData(form).get("csrf") ?? "");
    body.append("file", file);
    const response = await fetch(input.dataset.upload ?? "", { method: "POST", body }).catch(() => null);
    const answer = response?.headers.get("content-type")?.startsWith("text/plain") && (await response.text());
    if (answer && response?.ok) attached.push(["media", answer]);
    else problems.push(`${file.name}: ${answer || "The upload failed."}`);
  }
  await step(attached);
  if (problems.length > 0) report(problems.join(" "), true);
}

form.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (button instanceof HTMLButtonElement && "step" in button.dataset) {
    event.preventDefault();
    void step([[button.name, button.value]]);
  }
});

form.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.dataset.upload) void upload(target);
  else if (target instanceof Element && target.closest("[data-refresh]")) void step([]);
});

form.addEventListener("input", ({ target }) => {
  edits += 1;
  // A time and the choice "At a time" go together.
  const time = form.querySelector("[name=publish_at]");
  const atATime = form.querySelector("[name=when][value=at]");
  if (!(time instanceof HTMLInputElement && atATime instanceof HTMLInputElement)) return;
  if (target === time) atATime.checked = true;
  else if (!atATime.checked) time.value = "";
});
