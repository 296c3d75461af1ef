// Numbers, times and names as people read them.

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
// A hash, as an import makes, or a UUID.
const OPAQUE_ID = /[0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){4}/i;

/** @typedef {{title: string | null, firstMessagePreview: string | null}} Named */

/**
 * @param {string} id
 * @param {Named | null | undefined} session
 */
export function nameOf(id, session) {
  return session?.title || (OPAQUE_ID.test(id) && session?.firstMessagePreview) || id;
}

/**
 * @param {number} amount
 * @param {string} one
 */
export function count(amount, one, many = `${one}s`) {
  return `${amount.toLocaleString()} ${amount === 1 ? one : many}`;
}

/** @param {string} timestamp */
export function when(timestamp, withClock = false) {
  const moment = new Date(timestamp);
  const now = new Date();
  if (moment.toDateString() === now.toDateString()) return CLOCK.format(moment);
  const day = (moment.getFullYear() === now.getFullYear() ? DAY : DATE).format(moment);
  return withClock ? `${day}, ${CLOCK.format(moment)}` : day;
}

/** @param {string} word An enum's value, such as ASSISTANT. */
export function capitalized(word) {
  return word.slice(0, 1) + word.slice(1).toLowerCase();
}

/** @param {(string | false | null | undefined | 0)[]} facts */
export function listed(...facts) {
  return facts.filter(Boolean).join(" · ");
}
