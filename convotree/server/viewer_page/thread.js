// The conversation: one branch, of which only the stretch around the screen is in the page.

import { Card } from "./card.js";
import { arrange, byId } from "./dom.js";

/** @import { View } from "./session-view.js" */

const CARDS_ABOVE = 30;
const CARDS_BELOW = 50;
const MARGIN_PIXELS = 800;

const box = byId("thread");
const toEnd = byId("to-end");

/** @type {Map<string, Card>} */
let cards = new Map();
/** @type {View | undefined} */
let view;
/** @type {{id: string, top: number} | undefined} Held in place until the cards have their text. */
let target;
// A card that had the focus may be gone by the time that its successor is drawn.
let hasFocus = false;

/** @param {Element} card */
const topOf = (card) => card.getBoundingClientRect().top - box.getBoundingClientRect().top;
/** @param {Element} card */
const isOnScreen = (card) => topOf(card) < box.clientHeight && topOf(card) + card.clientHeight > 0;
const pixelsBelow = () => box.scrollHeight - box.scrollTop - box.clientHeight;
const hasEnd = () => cards.has(view?.branch.at(-1) ?? "");

/** @param {View} next */
export function showThread(next) {
  // A hidden box has no sizes. It is shown again by a change of route, which brings it up to date.
  if (!box.clientHeight) return;
  const isNew = next.live !== view?.live;
  if (isNew) [cards, target] = [new Map(), undefined];
  const isAtEnd = isNew || (hasEnd() && pixelsBelow() < 4);
  const hasMoved = isNew || next.selected !== view?.selected;
  const hasLeftBranch = view && !view.isActive && next.isActive && !next.selected;
  view = next;
  if (hasMoved) target = next.selected ? placeFor(next.selected) : undefined;
  draw(hasLeftBranch || (isAtEnd && !target));
  if (hasMoved && next.selected && hasFocus)
    cards.get(next.selected)?.element.focus({ preventScroll: true });
}

/**
 * A message that is in sight stays where it is, and an alternative takes its sibling's place.
 * @param {string} id
 */
function placeFor(id) {
  const card = [id, ...(view?.live.tree.siblings(id) ?? [])]
    .map((each) => cards.get(each))
    .find(Boolean);
  const lowest = Math.max(
    16,
    box.clientHeight - Math.min(card?.element.clientHeight ?? 0, 160) - 16,
  );
  if (!card) return { id, top: box.clientHeight / 4 };
  const isClicked = card.element.matches(":hover") && isOnScreen(card.element);
  const top = topOf(card.element);
  return { id, top: isClicked ? top : Math.min(Math.max(top, 16), lowest) };
}

/** @param {boolean} atEnd */
function draw(atEnd) {
  // A scroll can come between a change of the tree and the view that follows it.
  if (!view || view.shape !== view.live.tree.shape) return;
  const { live, branch, onBranch, selected, select } = view;
  const inSight = [...cards].find(([id, card]) => onBranch.has(id) && isOnScreen(card.element));
  const anchor =
    (target && onBranch.has(target.id) && target) ||
    (!atEnd && inSight && { id: inSight[0], top: topOf(inSight[1].element) });
  const middle = anchor ? branch.indexOf(anchor.id) : branch.length - CARDS_ABOVE;
  const ids = branch.slice(Math.max(0, middle - CARDS_ABOVE), Math.max(0, middle) + CARDS_BELOW);

  cards = new Map(ids.map((id) => [id, cards.get(id) ?? new Card(select)]));
  for (const [id, card] of cards) {
    card.show(live.tree.get(id), live.tree.siblings(id));
    card.element.ariaCurrent = id === selected ? "true" : null;
  }
  arrange(
    box,
    [...cards.values()].map((card) => card.element),
  );

  const anchored = anchor && cards.get(anchor.id);
  const shift = anchor && anchored ? topOf(anchored.element) - anchor.top : box.scrollHeight;
  if (Math.abs(shift) >= 1) box.scrollTop += shift;
  const start = Math.max(0, ids.indexOf(branch[middle]) - 5);
  if (!live.needs([...ids.slice(start), ...ids.slice(0, start)])) target = undefined;
  offerEnd();
}

function offerEnd() {
  toEnd.hidden = !cards.size || (hasEnd() && pixelsBelow() < box.clientHeight);
}

box.addEventListener("scroll", () => {
  const isNearTop = box.scrollTop < MARGIN_PIXELS && !cards.has(view?.branch[0] ?? "");
  if (isNearTop || (pixelsBelow() < MARGIN_PIXELS && !hasEnd())) draw(false);
  offerEnd();
});

for (const gesture of ["wheel", "touchmove"]) {
  box.addEventListener(gesture, () => (target = undefined), { passive: true });
}

toEnd.onclick = () => {
  target = undefined;
  draw(true);
  box.focus();
};

box.addEventListener("click", ({ target: clicked }) => {
  if (!(clicked instanceof Element) || clicked.closest("button")) return;
  const id = clicked.closest("article")?.dataset.id;
  if (id) view?.select(id);
});

addEventListener("focusin", () => (hasFocus = box.contains(document.activeElement)));

/**
 * @param {string} key
 * @returns {boolean} Whether the key means something here.
 */
export function moveInThread(key) {
  if (!view || !box.clientHeight) return false;
  const { live, branch, selected } = view;
  const place = branch.indexOf(selected ?? "");
  const siblings = selected ? live.tree.siblings(selected) : [];
  const inSight = [...cards].filter(([, card]) => isOnScreen(card.element)).map(([id]) => id);
  /** @type {Record<string, string | undefined>} */
  const moves = {
    j: place < 0 ? inSight[0] : branch[place + 1],
    k: place < 0 ? inSight.at(-1) : branch[place - 1],
    Home: branch[0],
    End: branch.at(-1),
    ArrowLeft: siblings[siblings.indexOf(selected ?? "") - 1],
    ArrowRight: siblings[siblings.indexOf(selected ?? "") + 1],
  };
  const id = moves[key];
  if (id) {
    hasFocus ||= document.activeElement?.id !== "drawing";
    view.select(id);
  }
  return key in moves;
}
