// The summary and the entities of the open session.

import { request } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { href } from "./route.js";
import { capitalized, count, listed, when } from "./wording.js";

/**
 * @typedef {object} Summary
 * @property {string} summary
 * @property {string[]} keyTopics
 * @property {number} messageCount
 * @property {string} generatedAt
 * @property {string} generatedBy
 * @property {boolean} isStale
 */

/** @typedef {{name: string, type: string}} Entity */

const SUMMARY = "summary keyTopics messageCount generatedAt generatedBy isStale";
const STORED = `query($id: ID!) {
  session(id: $id) { summary { ${SUMMARY} } entities(first: 60) { name type } }
}`;
const MAKE = `query($id: ID!) { conversationSummary(sessionId: $id) { ${SUMMARY} } }`;

// Entities are found in the background, which no subscription tells of.
const REFRESH_MILLISECONDS = 3000;

const summarize = byId("summarize", HTMLButtonElement);

/** @type {string | undefined} */
let sessionId;
let timer = 0;
let lastAnswer = "";

/** @param {string | undefined} id Undefined while the panel is out of sight. */
export function showSummaryPanel(id) {
  if (id === sessionId) return;
  sessionId = id;
  lastAnswer = "";
  summarize.hidden = true;
  fill(byId("summary"));
  fill(byId("entities"));
  clearInterval(timer);
  if (!id) return;
  timer = setInterval(() => document.hidden || refresh(id), REFRESH_MILLISECONDS);
  refresh(id);
}

/** @param {string} id */
async function refresh(id) {
  const { session } = await request(STORED, { id });
  const answer = JSON.stringify(session);
  if (id !== sessionId || !session || answer === lastAnswer) return;
  lastAnswer = answer;
  showSummary(session.summary);
  showEntities(session.entities);
}

/** @param {Summary | null} made */
function showSummary(made) {
  summarize.hidden = Boolean(made && !made.isStale);
  summarize.textContent = made ? "Summarize again" : "Summarize";
  if (!made) {
    fill(byId("summary"), element("p", { className: "note" }, "None has been made yet."));
    return;
  }
  const origin = listed(
    count(made.messageCount, "message"),
    made.generatedBy,
    when(made.generatedAt, true),
  );
  fill(
    byId("summary"),
    element("p", { className: "text", dir: "auto" }, made.summary),
    element("p", { className: "links" }, ...made.keyTopics.map(searchLink)),
    element(
      "p",
      { className: "note" },
      listed(origin, made.isStale && "the conversation has moved on since"),
    ),
  );
}

/** @param {Entity[]} entities */
function showEntities(entities) {
  const groups = [...Map.groupBy(entities, (entity) => entity.type)].flatMap(([type, members]) => [
    element("h3", {}, capitalized(type)),
    element("p", { className: "links" }, ...members.map((entity) => searchLink(entity.name))),
  ]);
  const none = !groups.length && element("p", { className: "note" }, "None has been found yet.");
  fill(byId("entities"), none, ...groups);
}

/** @param {string} q */
function searchLink(q) {
  const link = element("a", { href: href({ q }), title: "Search for it", dir: "auto" }, q);
  link.onclick = () => (link.href = href({ q }));
  return link;
}

summarize.onclick = async () => {
  const id = sessionId;
  summarize.disabled = true;
  const made = await request(MAKE, { id }).finally(() => (summarize.disabled = false));
  if (id === sessionId) showSummary(made.conversationSummary);
};
