// Search. A hit opens in its conversation, on its own branch, while the other hits stay listed.

import { request } from "./api.js";
import { byId, element, fill, throttled } from "./dom.js";
import { adjust, href, onRoute, route } from "./route.js";
import { capitalized, count, listed, nameOf, when } from "./wording.js";

/** @import { Named } from "./wording.js" */

/**
 * @typedef {object} Found
 * @property {string} id
 * @property {string} role
 * @property {string} timestamp
 * @property {boolean} isActive
 * @property {{id: string} & Named} session
 */

const SEARCH = `query($query: String!, $sessionId: ID) {
  searchMessages(query: $query, sessionId: $sessionId, limit: 30) {
    unindexedCount warning
    hits { snippet message { id role timestamp isActive session { id title firstMessagePreview } } }
  }
}`;
const WORD = /([\p{L}\p{N}]+)/u;

const queryBox = byId("query", HTMLInputElement);
const scopeBox = byId("scope", HTMLInputElement);
const note = byId("search-note");

/** @type {Map<Found, HTMLAnchorElement>} */
let links = new Map();

const asked = () => ({
  query: route.q?.trim() ?? "",
  sessionId: route.scope ? route.session : undefined,
});

export function startSearch() {
  const refresh = throttled(200, search);
  let last = "";
  onRoute(() => {
    queryBox.value = route.q ?? "";
    scopeBox.checked = Boolean(route.scope);
    byId("scope-choice").hidden = !route.session;
    pointLinks();
    const wanted = JSON.stringify(asked());
    if (wanted !== last) refresh();
    last = wanted;
  });
  queryBox.oninput = () => adjust({ q: queryBox.value });
  scopeBox.onchange = () => adjust({ scope: scopeBox.checked ? "session" : undefined });
}

export function focusSearch() {
  adjust({ q: route.q ?? "" });
  queryBox.select();
  queryBox.focus();
}

async function search() {
  const { query, sessionId } = asked();
  note.textContent = query
    ? "Searching…"
    : "Finds messages by their words and by their meaning, on every branch.";
  /** @type {{hits: {snippet: string, message: Found}[], unindexedCount?: number, warning?: string}} */
  const { hits, unindexedCount, warning } = query
    ? await request(SEARCH, { query, sessionId }).then(
        (data) => data.searchMessages,
        (error) => ({ hits: [], warning: error.message }),
      )
    : { hits: [] };
  links = new Map(
    hits.map(({ snippet, message }) => [message, linkTo(message, marked(snippet, query))]),
  );
  fill(byId("hits"), ...links.values());
  pointLinks();
  if (!query) return;
  const waiting = unindexedCount && `${count(unindexedCount, "message")} not indexed yet`;
  note.textContent = listed(!hits.length && !warning && "Nothing found", waiting, warning);
}

/**
 * @param {Found} message
 * @param {(Node | string)[]} snippet
 */
function linkTo({ session, role, timestamp, isActive }, snippet) {
  return element(
    "a",
    { className: "result" },
    element("b", {}, nameOf(session.id, session)),
    element("time", { dateTime: timestamp }, when(timestamp)),
    element("span", { className: "snippet", dir: "auto" }, ...snippet),
    element("small", {}, listed(capitalized(role), !isActive && "inactive branch")),
  );
}

/**
 * @param {string} snippet
 * @param {string} query
 */
function marked(snippet, query) {
  const pieces = query.toLowerCase().split(WORD);
  const words = pieces.filter(
    (piece, index) => index % 2 && (piece.length > 3 || pieces.length < 6),
  );
  return snippet.split(WORD).map((piece) => {
    const isMatch = words.some((word) =>
      word.length > 3 ? piece.toLowerCase().startsWith(word) : piece.toLowerCase() === word,
    );
    return isMatch ? element("mark", {}, piece) : piece;
  });
}

function pointLinks() {
  for (const [{ id, session }, link] of links) {
    link.href = href({ session: session.id, at: id, via: undefined, panel: undefined });
    link.ariaCurrent = id === route.at ? "page" : null;
  }
}
