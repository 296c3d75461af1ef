// scripts/bundle_graphiql.mjs makes vendor/graphiql.js of this. Addresses are relative to that file.
import { Button, useGraphiQLActions } from "@graphiql/react";
import { createTransport } from "@graphiql/toolkit";
import { DEFAULT_PLUGINS, GraphiQL } from "graphiql";
import { CloseCode, createClient } from "graphql-ws";
import { createElement } from "react";
import { createRoot } from "react-dom/client";
import "graphiql/style.css";

globalThis.MonacoEnvironment = {
  getWorker(_, label) {
    const name = ["graphql", "json"].includes(label) ? label : "editor";
    return new Worker(new URL(`${name}.worker.js`, import.meta.url), { type: "module" });
  },
};

const endpoint = location.origin + location.pathname;
const examples = await fetch(new URL("../examples.graphql", import.meta.url));
const queries = (await examples.text()).split(/(?<=^})\n\n/m);

// GraphiQL keeps headers for each tab. Tabs without any take the last, so a key is entered once.
let headers = {};

const socket = createClient({
  url: endpoint.replace(/^http/, "ws"),
  connectionParams: () => headers,
  shouldRetry: (error) => error instanceof CloseEvent && error.code !== CloseCode.Forbidden,
});

// GraphiQL shows errors as JSON, in which a CloseEvent loses its reason.
function explain(error) {
  throw error instanceof Event ? { message: error.reason || "The connection failed." } : error;
}

function iterate(request) {
  const events = socket.iterate(request);
  return { next: () => events.next().catch(explain), return: () => events.return() };
}

const transport = createTransport({
  url: endpoint,
  supportedMethods: ["POST"],
  enableIncrementalDelivery: false,
  subscriptionClient: { iterate },
});

function send(request) {
  headers = request.headers ?? headers;
  return transport.send({ ...request, headers });
}

// GraphiQL has only Shift-Ctrl-R for this, on which a browser reloads the page and the key is lost.
function Refetch() {
  const { introspect } = useGraphiQLActions();
  return createElement(Button, { onClick: introspect }, "Re-fetch schema");
}

createRoot(document.getElementById("graphiql")).render(
  createElement(GraphiQL, {
    transport: { ...transport, send },
    // A collection stores each operation's headers, and so would store the key.
    plugins: DEFAULT_PLUGINS.filter(({ title }) => title !== "Collections"),
    defaultTabs: queries.map((query) => ({ query })),
    defaultEditorToolsVisibility: "headers",
    children: createElement(GraphiQL.Footer, null, createElement(Refetch)),
  }),
);
