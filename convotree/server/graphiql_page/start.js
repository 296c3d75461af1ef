const endpoint = location.origin + location.pathname;
const examples = await fetch(new URL("examples.graphql", import.meta.url));
const queries = (await examples.text()).split(/(?<=^})\n\n/m);

const send = GraphiQL.createFetcher({
  url: endpoint,
  subscriptionUrl: endpoint.replace(/^http/, "ws"),
  enableIncrementalDelivery: false,
});

// GraphiQL keeps headers for each tab. Tabs without any take the last, so a key is entered once.
let headers = {};
function fetcher(operation, options) {
  headers = options?.headers ?? headers;
  return send(operation, { ...options, headers });
}

ReactDOM.createRoot(document.getElementById("graphiql")).render(
  React.createElement(GraphiQL, {
    fetcher,
    defaultTabs: queries.map((query) => ({ query })),
    defaultEditorToolsVisibility: "headers",
  }),
);
