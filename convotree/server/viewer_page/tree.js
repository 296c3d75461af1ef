// A session's messages, and what follows from their links. Nothing here recurses.

/**
 * Every message has its place. The rest is there once it has been on screen, or has changed.
 * @typedef {object} Message
 * @property {string} id
 * @property {string | null} parentId
 * @property {number} sequence
 * @property {boolean} isActive
 * @property {string} role
 * @property {string} [content]
 * @property {string | null} [name]
 * @property {string} [status]
 * @property {string} [timestamp]
 * @property {{name: string, arguments: string}[]} [toolCalls]
 */

/** @typedef {{id: string, place: number, lane: number, parent?: Row}} Row */

export class Tree {
  /** @type {Map<string, Message>} */
  messages = new Map();
  /** @type {ReturnType<typeof shapeOf> | null} */
  #shape = null;

  /** @param {{messages: Message[], deletedIds?: string[], reset?: boolean}} change */
  apply({ messages, deletedIds = [], reset = false }) {
    if (reset) this.messages.clear();
    if (reset || deletedIds.length) this.#shape = null;
    for (const id of deletedIds) this.messages.delete(id);
    for (const message of messages) {
      const old = this.messages.get(message.id);
      if (old?.parentId !== message.parentId || old.isActive !== message.isActive)
        this.#shape = null;
      this.messages.set(message.id, { ...old, ...message });
    }
  }

  get shape() {
    return (this.#shape ??= shapeOf(this.messages));
  }

  /** @param {string} id Of a message that is there. */
  get(id) {
    return /** @type {Message} */ (this.messages.get(id));
  }

  /** @param {string} id */
  siblings(id) {
    return this.shape.children.get(this.get(id).parentId) ?? [];
  }

  /**
   * As `throughId` does: the active branch, or else the one to the newest leaf below the message.
   * @param {string} [id]
   */
  branchThrough(id) {
    const { headId, newestBelow } = this.shape;
    const isElsewhere = id && this.messages.get(id)?.isActive === false;
    const branch = [];
    let step = this.messages.get((isElsewhere ? newestBelow.get(id)?.id : headId) ?? "");
    for (; step; step = this.messages.get(step.parentId ?? "")) branch.push(step.id);
    return branch.reverse();
  }
}

/** @param {Map<string, Message>} messages */
function shapeOf(messages) {
  const ordered = [...messages.values()].sort((a, b) => a.sequence - b.sequence);
  /** @type {Map<string | null, string[]>} */
  const children = new Map();
  for (const { id, parentId } of ordered) {
    if (!children.has(parentId)) children.set(parentId, []);
    children.get(parentId)?.push(id);
  }
  /** @type {Map<string | null, number>} */
  const sizes = new Map();
  /** @type {Map<string | null, Message>} */
  const newestBelow = new Map();
  // Children come after their parents, so going backwards sees each subtree whole.
  for (const message of ordered.toReversed()) {
    const { id, parentId } = message;
    const newest = newestBelow.get(id) ?? message;
    newestBelow.set(id, newest);
    if (newest.sequence > (newestBelow.get(parentId)?.sequence ?? 0))
      newestBelow.set(parentId, newest);
    sizes.set(parentId, (sizes.get(parentId) ?? 0) + (sizes.get(id) ?? 0) + 1);
  }
  const rows = outline(children, sizes);
  return {
    children,
    newestBelow,
    rows,
    rowOf: new Map(rows.map((row) => [row.id, row])),
    leaves: ordered.filter(({ id }) => !children.has(id)).length,
    headId: ordered.findLast((message) => message.isActive)?.id,
  };
}

/**
 * One row for each message. The largest child stays in its parent's lane and the others step
 * aside, so even a huge tree needs few lanes.
 * @param {Map<string | null, string[]>} children
 * @param {Map<string | null, number>} sizes
 */
function outline(children, sizes) {
  /** @type {Row[]} */
  const rows = [];
  /** @type {Row[]} */
  const waiting = [];
  /** @param {Row} [parent] */
  const queueChildren = (parent) => {
    const ids = children.get(parent?.id ?? null);
    if (!ids) return;
    const lane = parent?.lane ?? 0;
    const largest = ids.reduce((a, b) => ((sizes.get(a) ?? 0) > (sizes.get(b) ?? 0) ? a : b));
    waiting.push({ id: largest, place: 0, lane, parent });
    for (const id of ids.toReversed()) {
      if (id !== largest) waiting.push({ id, place: 0, lane: lane + 1, parent });
    }
  };
  queueChildren();
  for (let row; (row = waiting.pop()); queueChildren(row)) row.place = rows.push(row) - 1;
  return rows;
}
