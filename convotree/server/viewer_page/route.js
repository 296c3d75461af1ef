// All that says what is on screen lives in the address, after the #.

/**
 * @typedef {object} Route
 * @property {string} [session]
 * @property {string} [at] The selected message.
 * @property {string} [via] A message of the branch to show, if `at` does not settle that.
 * @property {string} [panel] "tree" or "summary".
 * @property {string} [q] The search. The sidebar shows sessions without it.
 * @property {string} [scope]
 * @property {string} [filter]
 * @property {string} [order]
 */

/** @returns {Route} */
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export let route = read();

/** @type {(() => void)[]} */
const listeners = [];
let pendingWrite = 0;

/** @param {() => void} listener */
export function onRoute(listener) {
  listeners.push(listener);
  listener();
}

/** @param {Route} changes */
export function href(changes) {
  const entries = Object.entries({ ...route, ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== undefined))}`;
}

/**
 * Change the view without a new entry in the history.
 * @param {Route} changes
 */
export function adjust(changes) {
  // Browsers limit how often the address may change, and a held key would pass that.
  settle({ ...route, ...changes });
  pendingWrite = setTimeout(() => history.replaceState(null, "", href({})), 100);
}

/** @param {Route} next */
function settle(next) {
  clearTimeout(pendingWrite);
  route = next;
  for (const listener of listeners) listener();
}

addEventListener("hashchange", () => settle(read()));
