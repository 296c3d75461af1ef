// Where a key is entered. It is kept for this tab, or on request for this browser.

import { KEY_NAME, key } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("key-dialog", HTMLDialogElement);

export function startKeyDialog() {
  byId("forget-key").hidden = !key;
  byId("key-form").onsubmit = ({ submitter }) => {
    const choice = submitter?.getAttribute("value");
    if (!choice) return;
    const entered = choice === "use" && byId("key", HTMLInputElement).value.trim();
    const storage = byId("remember", HTMLInputElement).checked ? localStorage : sessionStorage;
    localStorage.removeItem(KEY_NAME);
    sessionStorage.removeItem(KEY_NAME);
    if (entered) storage.setItem(KEY_NAME, entered);
    // Nothing that was read with the old key may stay on screen.
    location.reload();
  };
}

export function askForKey() {
  if (key) {
    const textContent = "The server does not accept this key. It may have expired or been revoked.";
    Object.assign(byId("key-note"), { textContent, className: "error" });
  }
  dialog.showModal();
}
