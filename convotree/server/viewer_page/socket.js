// Subscriptions over one WebSocket (graphql-transport-ws), resumed after each drop.

import { ApiError, ENDPOINT, authorization } from "./api.js";

/**
 * @typedef {object} Subscription
 * @property {string} query
 * @property {() => object} variables Asked again for each connection.
 * @property {(data: any) => void} onData
 */

const FORBIDDEN = 4403;
const LONGEST_PAUSE = 5000;

/** Fires "up" for each connection, and "down" when one is lost or cannot be made. */
export const connection = new EventTarget();

/** @type {Map<string, Subscription>} */
const subscriptions = new Map();
/** @type {WebSocket | null} */
let ready = null;
let lastId = 0;
let failures = 0;

/**
 * @param {Subscription} subscription
 * @returns {() => void} Ends it.
 */
export function subscribe(subscription) {
  const id = String(++lastId);
  subscriptions.set(id, subscription);
  start(id);
  return () => {
    subscriptions.delete(id);
    ready?.send(JSON.stringify({ id, type: "complete" }));
  };
}

/** @param {string} id */
function start(id) {
  const subscription = subscriptions.get(id);
  if (!subscription) return;
  const payload = { query: subscription.query, variables: subscription.variables() };
  ready?.send(JSON.stringify({ id, type: "subscribe", payload }));
}

export function connect() {
  const socket = new WebSocket(ENDPOINT.href.replace(/^http/, "ws"), "graphql-transport-ws");
  socket.onopen = () => {
    socket.send(JSON.stringify({ type: "connection_init", payload: authorization }));
  };
  socket.onmessage = ({ data }) => {
    const { type, id, payload } = JSON.parse(data);
    if (type === "connection_ack") {
      ready = socket;
      failures = 0;
      for (const each of subscriptions.keys()) start(each);
      connection.dispatchEvent(new Event("up"));
    } else if (type === "next") {
      subscriptions.get(id)?.onData(payload.data);
    } else if (type === "error") {
      setTimeout(() => ready === socket && start(id), LONGEST_PAUSE);
      reportError(new ApiError(payload[0]));
    }
  };
  socket.onclose = ({ code, reason }) => {
    ready = null;
    if (code === FORBIDDEN) {
      reportError(new ApiError({ message: reason, extensions: { code: "UNAUTHENTICATED" } }));
    } else {
      connection.dispatchEvent(new Event("down"));
      setTimeout(connect, Math.min(250 * 2 ** failures++, LONGEST_PAUSE));
    }
  };
}
