// A tree too long for its panel, shrunk to fit beside it. Dragging on it scrolls the panel.

import { byId } from "./dom.js";

/** @import { View } from "./session-view.js" */

const WIDTH = 40;
const canvas = byId("overview", HTMLCanvasElement);
const marker = byId("overview-marker");
const frame = byId("overview-frame");

/** @type {unknown[]} */
let drawnFrom = [];

/**
 * @param {View} view
 * @param {HTMLElement} panel
 * @param {(id: string) => string} kindOf
 */
export function drawOverview({ live, branch }, panel, kindOf) {
  const { clientHeight: height, scrollHeight } = panel;
  frame.hidden = scrollHeight < 2 * height;
  if (frame.hidden) return;
  markPlace(panel);
  frame.onpointerdown = frame.onpointermove = (event) => {
    if (!event.buttons) return;
    frame.setPointerCapture(event.pointerId);
    const share = (event.clientY - frame.getBoundingClientRect().top) / height;
    panel.scrollTop = share * scrollHeight - height / 2;
  };

  const { rows } = live.tree.shape;
  const source = [rows, branch.at(-1), height];
  if (source.every((part, index) => part === drawnFrom[index])) return;
  drawnFrom = source;
  const scale = devicePixelRatio;
  Object.assign(canvas, { width: WIDTH * scale, height: height * scale });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(scale, scale);
  const step = height / rows.length;
  const lanes = rows.reduce((most, row) => Math.max(most, row.lane), 0);
  const x = (/** @type {number} */ lane) => 8 + lane * Math.min(8, (WIDTH - 16) / (lanes || 1));
  // These read well on both backgrounds, so a change of theme needs no new drawing.
  for (const [kind, colour] of [
    ["other", "#8b929a"],
    ["shown", "#d08a1d"],
    ["active", "#1fa07c"],
  ]) {
    pen.beginPath();
    for (const { id, place, lane, parent } of rows) {
      if (!parent || kindOf(id) !== kind) continue;
      pen.moveTo(x(parent.lane), parent.place * step);
      pen.lineTo(x(parent.lane), place * step);
      if (lane !== parent.lane) pen.lineTo(x(lane), place * step);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: kind === "other" ? 1 : 2 });
    pen.stroke();
  }
}

/** @param {HTMLElement} panel */
export function markPlace({ clientHeight, scrollHeight, scrollTop }) {
  marker.style.top = `${(100 * scrollTop) / scrollHeight}%`;
  marker.style.height = `${(100 * clientHeight) / scrollHeight}%`;
}
