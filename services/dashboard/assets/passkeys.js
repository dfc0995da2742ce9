// A button with `data-passkey` asks that address for a challenge, has the browser answer it, and sends its
// form with the answer as the button's value.

/** @typedef {{ceremony: string, origin: string, options: any, message?: string}} Challenge */

/**
 * @param {string} address
 * @returns {Promise<string>}
 */
async function answer(address) {
  if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) throw new Error("This browser cannot use passkeys.");
  const csrf = document.querySelector("meta[name=csrf]")?.getAttribute("content") ?? "";
  const reply = await fetch(address, { method: "POST", headers: { "x-csrf-token": csrf } });
  /** @type {Challenge} */
  const { ceremony, origin, options, message } = await reply.json().catch(() => ({}));
  if (!ceremony) throw new Error(message ?? "Reload the page, and try again.");
  if (origin !== location.origin) throw new Error(`Passkeys work only at ${origin}.`);
  const credential = await (options.user
    ? navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
    : navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
  return JSON.stringify({ ceremony, credential });
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function explain(error) {
  if (!(error instanceof Error)) return "That did not work.";
  if (error.name === "NotAllowedError") return "No passkey was used. Try again when you are ready.";
  if (error.name === "InvalidStateError") return "This device has a passkey for your account already.";
  return error.message;
}

for (const button of document.querySelectorAll("button")) {
  const address = button.dataset.passkey;
  const note = button.nextElementSibling;
  if (!address || !(note instanceof HTMLElement)) continue;
  button.addEventListener("click", async (click) => {
    click.preventDefault();
    note.hidden = true;
    try {
      button.value = await answer(address);
      button.form?.requestSubmit(button);
    } catch (error) {
      note.textContent = explain(error);
      note.hidden = false;
    }
  });
}
