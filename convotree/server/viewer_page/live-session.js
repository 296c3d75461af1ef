// Keeps a copy of one session current: read it with its version, then subscribe from there.

import { request } from "./api.js";
import { subscribe } from "./socket.js";
import { Tree } from "./tree.js";

/**
 * @typedef {object} Heading
 * @property {string | null} title
 * @property {string | null} firstMessagePreview
 * @property {string | null} userId
 * @property {number} messageCount
 * @property {number} inputTokens
 * @property {number} outputTokens
 */

const HEADING = "title firstMessagePreview userId messageCount inputTokens outputTokens";
const PLACE = "id parentId sequence isActive role";
const BODY = "content name status timestamp toolCalls { name arguments }";
const PAGE = `nodes { ${PLACE} } pageInfo { hasNextPage endCursor }`;

const START = `query($id: ID!) {
  session(id: $id) {
    ${HEADING} version
    latest: messages(last: 20) { nodes { ${PLACE} ${BODY} } }
    page: messages(branches: ALL) { ${PAGE} }
  }
}`;
const NEXT_PAGE = `query($id: ID!, $after: String) {
  session(id: $id) { page: messages(branches: ALL, after: $after) { ${PAGE} } }
}`;
const CHANGES = `subscription($id: ID!, $version: Version) {
  sessionChanges(sessionId: $id, afterVersion: $version) {
    version reset deletedIds messages { ${PLACE} ${BODY} } session { ${HEADING} }
  }
}`;

// One document for every batch lets the server keep it parsed. Spare slots ask for no message.
const SLOTS = Array.from({ length: 50 }, (_, slot) => `m${slot}`);
const BODIES = `query(${SLOTS.map((slot) => `$${slot}: ID! = ""`).join(" ")}) {
  ${SLOTS.map((slot) => `${slot}: message(id: $${slot}) { ...body }`).join(" ")}
} fragment body on Message { id ${BODY} }`;

export class LiveSession {
  tree = new Tree();
  /** @type {Heading | null | undefined} Undefined while loading, and null if there is none. */
  heading;
  isWhole = false;
  hasFailed = false;
  #isClosed = false;
  #isFetching = false;
  #unsubscribe = () => {};
  /** @type {Set<string>} */
  #gone = new Set();

  /**
   * @param {string} id
   * @param {() => void} onChange
   */
  constructor(id, onChange) {
    this.id = id;
    this.onChange = onChange;
    this.#load().catch((error) => {
      this.hasFailed = true;
      onChange();
      throw error;
    });
  }

  close() {
    this.#isClosed = true;
    this.#unsubscribe();
  }

  async #load() {
    const { id, tree } = this;
    let { session } = await request(START, { id });
    let version = session?.version;
    this.heading = session;
    tree.apply({ messages: session?.latest.nodes ?? [] });
    while (session && !this.#isClosed) {
      const { nodes, pageInfo } = session.page;
      tree.apply({ messages: nodes });
      if (!pageInfo.hasNextPage) break;
      this.onChange();
      ({ session } = await request(NEXT_PAGE, { id, after: pageInfo.endCursor }));
    }
    if (this.#isClosed) return;
    this.isWhole = true;
    this.onChange();
    this.#unsubscribe = subscribe({
      query: CHANGES,
      variables: () => ({ id, version }),
      onData: ({ sessionChanges: change }) => {
        tree.apply(change);
        version = change.version;
        this.heading = change.session;
        this.onChange();
      },
    });
  }

  /**
   * Fetch the text of messages that lack it. Views ask again after each change.
   * @param {string[]} ids The most urgent first.
   * @returns {boolean} Whether any is still to come.
   */
  needs(ids) {
    const missing = ids.filter(
      (id) => this.tree.get(id).content === undefined && !this.#gone.has(id),
    );
    if (missing.length && !this.#isFetching) this.#fetch(missing.slice(0, SLOTS.length));
    return missing.length > 0;
  }

  /** @param {string[]} ids */
  async #fetch(ids) {
    this.#isFetching = true;
    const variables = Object.fromEntries(ids.map((id, slot) => [SLOTS[slot], id]));
    const bodies = await request(BODIES, variables).finally(() => (this.#isFetching = false));
    ids.forEach((id, slot) => {
      const held = this.tree.messages.get(id);
      const body = bodies[SLOTS[slot]];
      if (!body) this.#gone.add(id);
      // What the subscription has brought meanwhile may be newer.
      else if (held) this.tree.apply({ messages: [{ ...body, ...held }] });
    });
    this.onChange();
  }
}
