// The whole tree, a row for each message. Only the rows in sight are in the page.

import { arrange, byId, element, fill } from "./dom.js";
import { drawOverview, markPlace } from "./overview.js";
import { count } from "./wording.js";

/** @import { View } from "./session-view.js" */
/** @import { Message, Row } from "./tree.js" */

const ROW = 28;
const LANE = 16;
const SPARE_ROWS = 12;

const box = byId("drawing");
const list = byId("tree-rows");
const lines = byId("tree-lines", SVGSVGElement);

/** @type {View | undefined} */
let view;
/** @type {string | undefined} */
let revealed;
/** @type {Map<string, HTMLElement>} */
let labels = new Map();
let first = 0;

/** @param {View} next */
export function showDrawing(next) {
  if (!box.clientHeight) {
    revealed = undefined;
    return;
  }
  view = next;
  const { rows, rowOf, leaves, headId } = next.live.tree.shape;
  const wasInSight = isInSight(rowOf.get(revealed ?? ""));
  list.style.height = `${rows.length * ROW}px`;
  byId("leaves").textContent = next.live.isWhole ? count(leaves, "branch", "branches") : "Loading…";

  // Without a selection it follows the head, unless the reader has scrolled away from that.
  const wanted = rowOf.get(next.selected ?? headId ?? "");
  if (wanted && wanted.id !== revealed) {
    const follows = next.selected || wasInSight || !rowOf.has(revealed ?? "");
    if (follows && !isInSight(wanted))
      box.scrollTop = (wanted.place + 0.5) * ROW - box.clientHeight / 2;
    revealed = wanted.id;
  }
  draw();
}

/** @param {Row} [row] */
function isInSight(row) {
  const top = row ? row.place * ROW - box.scrollTop : -ROW;
  return top > -1 && top + ROW < box.clientHeight + 1;
}

function firstRow() {
  return Math.max(0, Math.floor(box.scrollTop / ROW) - SPARE_ROWS);
}

function draw() {
  if (!view) return;
  const { live, onBranch, selected } = view;
  const { rows, headId } = live.tree.shape;
  first = firstRow();
  const shown = rows.slice(first, first + Math.ceil(box.clientHeight / ROW) + 2 * SPARE_ROWS);
  /** @type {(id: string) => "active" | "shown" | "other"} */
  const kindOf = (id) =>
    live.tree.get(id).isActive ? "active" : onBranch.has(id) ? "shown" : "other";

  labels = new Map(
    shown.map(({ id }) => [id, labels.get(id) ?? element("div", { role: "option" })]),
  );
  for (const [index, [id, label]] of [...labels].entries()) {
    const { place, lane } = shown[index];
    Object.assign(label, {
      id: `row-${id}`,
      className: onBranch.has(id) ? "on-branch" : "",
      ariaSelected: String(id === selected),
      ariaPosInSet: String(place + 1),
      ariaSetSize: String(rows.length),
      onclick: () => view?.open(id),
    });
    Object.assign(label.style, { top: `${place * ROW}px`, paddingLeft: `${x(lane) + 14}px` });
    const head = id === headId && element("span", { className: "chip" }, "head");
    const text = caption(live.tree.get(id));
    if (label.firstChild?.textContent !== text || label.children.length !== (head ? 2 : 1)) {
      fill(label, element("span", {}, text), head);
    }
  }
  arrange(list, [...labels.values()]);
  box.setAttribute("aria-activedescendant", labels.get(selected ?? "")?.id ?? "");

  // Coordinates count from the first row shown: SVG loses precision far down a long page.
  /** @param {number} place */
  const y = (place) => (Math.max(-1, Math.min(place - first, shown.length + 1)) + 0.5) * ROW;
  const paths = { other: "", shown: "", active: "" };
  for (const { id, place, lane, parent } of rows) {
    if (!parent || place < first || parent.place >= first + shown.length) continue;
    const isBelow = place > first + shown.length;
    const turn =
      lane === parent.lane || isBelow
        ? `V${y(place)}`
        : `V${y(place) - LANE}q0 ${LANE} ${LANE} ${LANE}`;
    paths[kindOf(id)] += `M${x(parent.lane)} ${y(parent.place)}${turn}`;
  }
  lines.style.top = `${first * ROW}px`;
  lines.style.height = `${shown.length * ROW}px`;
  fill(
    lines,
    ...Object.entries(paths).map(([kind, d]) => shape("path", { class: kind, d })),
    ...shown.map(({ id, place, lane }) => {
      const kind = `${kindOf(id)} ${live.tree.get(id).role.toLowerCase()}`;
      return shape("rect", { class: kind, x: x(lane) - 4, y: y(place) - 4, width: 8, height: 8 });
    }),
  );
  drawOverview(view, box, kindOf);
  live.needs(shown.map(({ id }) => id));
}

/** @param {number} lane */
function x(lane) {
  return 20 + lane * LANE;
}

/** @param {Message} message */
function caption({ role, name, content, toolCalls = [] }) {
  if (content === undefined) return "";
  if (role === "TOOL") return name ? `${name} returned` : "Tool result";
  return (
    content.slice(0, 120).trim() ||
    toolCalls.map((call) => `${call.name}(…)`).join(", ") ||
    "No text"
  );
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

box.addEventListener("scroll", () => {
  if (Math.abs(firstRow() - first) > SPARE_ROWS / 2) draw();
  else markPlace(box);
});

box.addEventListener("keydown", (event) => {
  if (!view) return;
  const { rows, rowOf, headId } = view.live.tree.shape;
  const current = rowOf.get(view.selected ?? headId ?? "");
  if (!current) return;
  /** @type {Record<string, Row | undefined>} */
  const moves = {
    ArrowDown: rows[current.place + 1] ?? current,
    ArrowUp: rows[current.place - 1] ?? current,
    Home: rows[0],
    End: rows.at(-1),
  };
  const row = moves[event.key];
  if (row) view.select(row.id);
  else if (event.key === "Enter") view.open(current.id);
  else return;
  event.preventDefault();
});
