// Importing files that are chosen, or dropped anywhere on the page.

import { authorization } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { href } from "./route.js";
import { count, listed } from "./wording.js";

/** @import { ErrorReport } from "./api.js" */

/**
 * A line of the answer, or the refusal of the whole file.
 * @typedef {object} Report
 * @property {number} [progress]
 * @property {boolean} [done]
 * @property {number} [sessions]
 * @property {number} [messages]
 * @property {number} [existing]
 * @property {number} [rejected]
 * @property {string[]} [sessionIds]
 * @property {{message: string, place?: string}[]} [errors]
 * @property {ErrorReport} [failure]
 */

const UPLOAD_SHARE = 0.2;
const BROKEN = { message: "The connection broke. Import it again: nothing is stored twice." };

const dialog = byId("import-dialog", HTMLDialogElement);
let queue = Promise.resolve();

export function startImporting() {
  const chooser = byId("files", HTMLInputElement);
  chooser.onchange = () => {
    importAll(chooser.files ?? []);
    chooser.value = "";
  };
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    dialog.classList.add("dragging");
    if (!dialog.open) dialog.showModal();
  });
  addEventListener("dragleave", () => dialog.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    dialog.classList.remove("dragging");
    importAll(event.dataTransfer.files);
  });
}

/** @param {Iterable<File>} files */
function importAll(files) {
  for (const file of files) {
    const bar = element("progress", { value: 0, ariaLabel: file.name });
    const outcome = element("div", {}, "Waiting…");
    byId("imports").append(element("div", {}, element("b", {}, file.name), bar, outcome));
    queue = queue.then(async () => {
      const report = await upload(file, (share, text) => {
        bar.value = share;
        outcome.textContent = text;
      });
      bar.value = 1;
      bar.hidden = !report.done || Boolean(report.failure);
      fill(outcome, ...described(report));
    });
  }
}

/**
 * Not `fetch`, which cannot tell how much of a file has been sent.
 * @param {File} file
 * @param {(share: number, text: string) => void} onProgress
 * @returns {Promise<Report>}
 */
function upload(file, onProgress) {
  const call = new XMLHttpRequest();
  call.open("POST", `import?${new URLSearchParams({ name: file.name })}`);
  const headers = {
    ...authorization,
    Accept: "application/x-ndjson",
    "Content-Type": "application/octet-stream",
  };
  for (const [name, value] of Object.entries(headers)) call.setRequestHeader(name, value);
  /** @returns {Report} */
  const latest = () => {
    try {
      return JSON.parse(call.responseText.trimEnd().split("\n").at(-1) ?? "");
    } catch {
      return {};
    }
  };
  call.upload.onprogress = ({ loaded, total }) =>
    onProgress((UPLOAD_SHARE * loaded) / (total || 1), "Sending…");
  call.onprogress = () => {
    const report = latest();
    if (report.progress)
      onProgress(UPLOAD_SHARE + (1 - UPLOAD_SHARE) * report.progress, counts(report));
  };
  call.send(file);
  return new Promise((resolve) => (call.onloadend = () => resolve(latest())));
}

/** @param {Report} report */
function counts({ sessions = 0, messages = 0, existing, rejected }) {
  return listed(
    count(sessions, "new session"),
    count(messages, "message"),
    existing && `${existing.toLocaleString()} already stored`,
    rejected && `${rejected.toLocaleString()} rejected`,
  );
}

/** @param {Report} report */
function described(report) {
  const { done, failure, errors = [], sessionIds: [session] = [] } = report;
  /** @type {{message: string, place?: string}[]} */
  const problems = [...(failure ? [failure] : []), ...errors];
  if (!done && !problems.length) problems.push(BROKEN);
  const link = href({ session, at: undefined, via: undefined });
  return [
    done && `${counts(report)} `,
    session && element("a", { href: link, onclick: () => dialog.close() }, "Open"),
    ...problems.map(({ place, message }) =>
      element("p", { className: "error" }, listed(place, message)),
    ),
  ];
}
