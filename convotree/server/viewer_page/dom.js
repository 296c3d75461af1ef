// Builds the page from elements and text nodes. No string is ever parsed as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
  return parent;
}

/**
 * @template {Element} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [_kind]
 */
export function byId(id, _kind) {
  return /** @type {Kind} */ (document.querySelector(`#${id}`));
}

/**
 * Like `replaceChildren`, but what stays in place is not touched, and so keeps its focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  const focused = document.activeElement;
  children.forEach((child, place) => {
    if (parent.children[place] !== child)
      parent.insertBefore(child, parent.children[place] ?? null);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * @param {string} id
 * @param {string} href
 * @param {boolean} isCurrent
 */
export function setTab(id, href, isCurrent) {
  Object.assign(byId(id), { href, ariaCurrent: isCurrent ? "page" : null });
}

/**
 * Calls that come while one runs or waits are merged into the next.
 * @param {number} milliseconds
 * @param {() => unknown} work
 */
export function throttled(milliseconds, work) {
  let isWanted = false;
  let isBusy = false;
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
        await new Promise((resolve) => setTimeout(resolve, milliseconds));
      }
    } finally {
      isBusy = false;
    }
  };
}
