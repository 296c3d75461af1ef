// Starts the parts, and handles what belongs to the page as a whole.

import { ApiError, ENDPOINT, key } from "./api.js";
import { byId, setTab } from "./dom.js";
import { startImporting } from "./importing.js";
import { askForKey, startKeyDialog } from "./key-dialog.js";
import { href, onRoute, route } from "./route.js";
import { focusSearch, startSearch } from "./search.js";
import { startSessionList } from "./session-list.js";
import { startSessionView } from "./session-view.js";
import { connect, connection } from "./socket.js";
import { moveInThread } from "./thread.js";

const FIRST_MESSAGE =
  'mutation { addMessage(sessionId: "first", message: {role: USER, content: "Hello"}) { id } }';
const FIRST_COMMAND = [
  `curl ${ENDPOINT}`,
  ...(key ? ['-H "Authorization: Bearer $KEY"'] : []),
  "-H 'Content-Type: application/json'",
  `-d '${JSON.stringify({ query: FIRST_MESSAGE })}'`,
].join(" \\\n  ");

/** @type {"welcome" | "unchosen" | "locked" | undefined} What shows while no session is open. */
let home;
let problemTimer = 0;

function showPage() {
  const isSearching = route.q !== undefined;
  const screen = home !== "locked" && route.session ? "session" : home;
  document.body.dataset.screen = screen;
  for (const id of ["welcome", "unchosen", "locked"]) byId(id).hidden = id !== screen;
  byId("sessions").hidden = isSearching;
  byId("search").hidden = !isSearching;
  setTab("sessions-tab", href({ q: undefined, scope: undefined }), !isSearching);
  setTab("search-tab", href({ q: route.q ?? "" }), isSearching);
}

/** @param {unknown} error */
function showProblem(error) {
  if (error instanceof ApiError && error.code === "UNAUTHENTICATED") {
    if (home !== "locked") askForKey();
    home = "locked";
    showConnection("", "");
    showPage();
    return;
  }
  const problem = byId("problem");
  problem.textContent = error instanceof Error ? error.message : String(error);
  problem.hidden = false;
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => (problem.hidden = true), 8000);
}

/**
 * @param {string} className
 * @param {string} textContent
 */
function showConnection(className, textContent) {
  Object.assign(byId("connection"), { className, textContent });
}

/**
 * The arrow keys lead from a sidebar's box into its list, and through it.
 * @param {HTMLElement} from
 * @param {number} step
 */
function moveInList(from, step) {
  const section = from.closest("#sidebar section");
  const stops = /** @type {HTMLElement[]} */ ([
    ...(section?.querySelectorAll("input, .result") ?? []),
  ]);
  if (stops.includes(from)) stops[stops.indexOf(from) + step]?.focus();
  return stops.includes(from);
}

/** @param {KeyboardEvent} event */
function handleKey({ key: pressed, target }) {
  if (!(target instanceof HTMLElement) || target.closest("dialog")) return false;
  if (pressed === "ArrowDown" || pressed === "ArrowUp")
    return moveInList(target, pressed === "ArrowUp" ? -1 : 1);
  if (target.matches("input, select")) return false;
  if (pressed !== "/") return Boolean(route.session) && moveInThread(pressed);
  focusSearch();
  return true;
}

addEventListener("keydown", (event) => {
  const isTaken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
  if (!isTaken && handleKey(event)) event.preventDefault();
});
addEventListener("error", (event) => showProblem(event.error));
addEventListener("unhandledrejection", (event) => showProblem(event.reason));
connection.addEventListener("up", () => showConnection("up", "Live"));
connection.addEventListener("down", () => showConnection("down", "Reconnecting"));

for (const button of document.querySelectorAll("button")) {
  const { opens } = button.dataset;
  if (opens) button.onclick = () => byId(opens, HTMLDialogElement).showModal();
}
byId("search-tab").onclick = focusSearch;
byId("first-command").textContent = FIRST_COMMAND;
byId("copy-command").hidden = !navigator.clipboard;
byId("copy-command").onclick = async () => {
  await navigator.clipboard.writeText(FIRST_COMMAND);
  byId("copy-command").textContent = "Copied";
};

onRoute(showPage);
startSessionList((isEmpty) => {
  if (home !== "locked") home = isEmpty ? "welcome" : "unchosen";
  showPage();
});
startSearch();
startSessionView();
startImporting();
startKeyDialog();
connect();
