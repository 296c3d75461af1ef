// The list of sessions. An update only says that it is time to ask again, so the server's own
// filter and order always hold.

import { request } from "./api.js";
import { arrange, byId, element, fill, throttled } from "./dom.js";
import { adjust, href, onRoute, route } from "./route.js";
import { connection, subscribe } from "./socket.js";
import { count, listed, nameOf, when } from "./wording.js";

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string | null} title
 * @property {string | null} userId
 * @property {string} createdAt
 * @property {string} updatedAt
 * @property {number} messageCount
 * @property {string | null} firstMessagePreview
 * @property {string | null} lastMessagePreview
 */

/** @type {Record<string, [string, "ASC" | "DESC", "updatedAt" | "createdAt" | "messageCount"]>} */
const ORDERS = {
  recent: ["UPDATED_AT", "DESC", "updatedAt"],
  newest: ["CREATED_AT", "DESC", "createdAt"],
  oldest: ["CREATED_AT", "ASC", "createdAt"],
  longest: ["MESSAGE_COUNT", "DESC", "messageCount"],
};
const STEP = 50;
const MOST = 1000;

const PAGE = "first: $first, orderBy: $by, orderDir: $direction";
const LIST = `query($first: Int!, $by: SessionOrder!, $direction: OrderDirection!, $filter: String, $filters: Boolean!) {
  byId: sessions(prefix: $filter, ${PAGE}) { ...page }
  byTitle: sessions(titleContains: $filter, ${PAGE}) @include(if: $filters) { ...page }
  byUser: sessions(userId: $filter, ${PAGE}) @include(if: $filters) { ...page }
} fragment page on SessionConnection {
  nodes { id title userId createdAt updatedAt messageCount firstMessagePreview lastMessagePreview }
  pageInfo { hasNextPage }
}`;

const filterBox = byId("filter", HTMLInputElement);
const orderBox = byId("order", HTMLSelectElement);
const more = byId("more-sessions");

/** @type {Map<string, HTMLAnchorElement>} */
let links = new Map();
let first = STEP;

/** @param {(isEmpty: boolean) => void} onListed Told whether there is no session at all. */
export function startSessionList(onListed) {
  const refresh = throttled(250, () => load(onListed));
  /** @type {string | undefined} */
  let asked;
  onRoute(() => {
    filterBox.value = route.filter ?? "";
    orderBox.value = route.order ?? "";
    pointLinks();
    const wanted = `${route.order} ${route.filter}`;
    if (wanted === asked) return;
    [asked, first] = [wanted, STEP];
    refresh();
  });
  subscribe({
    query: "subscription { sessionUpdates { sessionId } }",
    variables: () => ({}),
    onData: refresh,
  });
  connection.addEventListener("up", refresh);
  filterBox.oninput = () => adjust({ filter: filterBox.value || undefined });
  orderBox.onchange = () => adjust({ order: orderBox.value || undefined });
  more.onclick = () => {
    first = Math.min(2 * first, MOST);
    refresh();
  };
}

/** @param {(isEmpty: boolean) => void} onListed */
async function load(onListed) {
  const filter = route.filter?.trim() || null;
  const [by, direction, field] = ORDERS[orderBox.value] ?? ORDERS.recent;
  /** @type {{nodes: Listed[], pageInfo: {hasNextPage: boolean}}[]} */
  const pages = Object.values(
    await request(LIST, { first, by, direction, filter, filters: Boolean(filter) }),
  );
  const sign = direction === "ASC" ? 1 : -1;
  const found = [
    ...new Map(pages.flatMap((page) => page.nodes).map((row) => [row.id, row])).values(),
  ];
  found.sort((a, b) => sign * (Number(a[field] > b[field]) - Number(a[field] < b[field])));
  const hasMore = found.length > first || pages.some((page) => page.pageInfo.hasNextPage);

  const time = field === "createdAt" ? field : "updatedAt";
  links = new Map(found.slice(0, first).map((row) => [row.id, linkTo(row, row[time])]));
  arrange(byId("session-list"), [...links.values()]);
  pointLinks();
  more.hidden = !hasMore || first === MOST;
  let note = hasMore && first === MOST ? "There are more. Use the filter to reach them." : "";
  if (!found.length) note = filter ? "No session matches." : "No sessions yet.";
  byId("session-note").textContent = note;
  onListed(!found.length && !filter);
}

/**
 * @param {Listed} row
 * @param {string} time
 */
function linkTo(row, time) {
  return fill(
    links.get(row.id) ?? element("a", { className: "result" }),
    element("b", {}, nameOf(row.id, row)),
    element("time", { dateTime: time }, when(time)),
    element("span", { className: "preview" }, row.lastMessagePreview),
    element("small", {}, listed(count(row.messageCount, "message"), row.userId)),
  );
}

function pointLinks() {
  for (const [session, link] of links) {
    link.href = href({ session, at: undefined, via: undefined });
    link.ariaCurrent = session === route.session ? "page" : null;
  }
}
