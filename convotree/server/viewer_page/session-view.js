// The open session: its heading, and the panels that show it.

import { byId, setTab } from "./dom.js";
import { showDrawing } from "./drawing.js";
import { LiveSession } from "./live-session.js";
import { adjust, href, onRoute, route } from "./route.js";
import { connection } from "./socket.js";
import { showSummaryPanel } from "./summary-panel.js";
import { showThread } from "./thread.js";
import { count, listed, nameOf } from "./wording.js";

/**
 * @typedef {object} View
 * @property {LiveSession} live
 * @property {object} shape The state of the tree that this was worked out from.
 * @property {string[]} branch The ids from the root to the leaf of the branch that is shown.
 * @property {Set<string>} onBranch
 * @property {boolean} isActive
 * @property {string | undefined} selected
 * @property {(id: string) => void} select Changes only the address, never the session's head.
 * @property {(id: string) => void} open Selects, and brings the conversation into sight.
 */

const section = byId("session");
const narrow = matchMedia("(width < 1100px)");

/** @type {LiveSession | undefined} */
let live;
let frame = 0;

function follow() {
  if (live?.id !== route.session || live?.hasFailed) {
    live?.close();
    live = route.session ? new LiveSession(route.session, showSoon) : undefined;
  }
  show();
}

function showSoon() {
  frame ||= requestAnimationFrame(show);
}

function show() {
  cancelAnimationFrame(frame);
  frame = 0;
  section.hidden = !live;
  document.title = listed(live && nameOf(live.id, live.heading), "convotree");
  if (!live) return;
  const view = viewOf(live);
  const panel = route.panel ?? (narrow.matches ? "thread" : "tree");
  section.dataset.panel = panel;
  setTab("thread-tab", href({ panel: undefined }), panel === "thread");
  setTab("tree-tab", href({ panel: "tree" }), panel === "tree");
  setTab("summary-tab", href({ panel: "summary" }), panel === "summary");
  const nowhere = { at: undefined, via: undefined };
  setTab("back", href({ ...nowhere, session: undefined, panel: undefined }), false);
  setTab("to-active", href(nowhere), false);
  byId("elsewhere").hidden = view.isActive;
  showHeading(view);
  showThread(view);
  showDrawing(view);
  showSummaryPanel(panel === "summary" && live.heading ? live.id : undefined);
}

/**
 * @param {LiveSession} live
 * @returns {View}
 */
function viewOf(live) {
  const { tree, isWhole } = live;
  const isWaiting = route.at && !isWhole;
  const branch = isWaiting ? [] : tree.branchThrough(route.via ?? route.at);
  const onBranch = new Set(branch);
  const isActive = !branch.length || branch.at(-1) === tree.shape.headId;
  /** @param {string} at */
  const select = (at) => {
    const keepsBranch = onBranch.has(at) && !isActive;
    adjust({ at, via: keepsBranch ? (route.via ?? route.at) : undefined });
  };
  /** @param {string} at */
  const open = (at) => {
    select(at);
    if (narrow.matches) location.assign(href({ panel: undefined }));
  };
  const selected = onBranch.has(route.at ?? "") ? route.at : undefined;
  return { live, shape: tree.shape, branch, onBranch, isActive, selected, select, open };
}

/** @param {View} view */
function showHeading({ live: { id, heading, hasFailed }, branch }) {
  const tokens = heading && heading.inputTokens + heading.outputTokens;
  const name = nameOf(id, heading);
  byId("title").textContent = name;
  byId("facts").textContent = listed(
    name !== id && id,
    heading?.userId,
    heading && count(heading.messageCount, "message"),
    tokens && count(tokens, "token"),
  );
  let note = "";
  if (hasFailed) note = "This session could not be loaded.";
  else if (heading === null)
    note = "There is no session with this id. It will show here once it is created.";
  else if (heading?.messageCount === 0) note = "This session has no messages yet.";
  else if (!branch.length) note = "Loading…";
  byId("thread-note").textContent = note;
}

export function startSessionView() {
  onRoute(follow);
  connection.addEventListener("up", follow);
  addEventListener("resize", showSoon);
}
