const endpoint = location.origin + location.pathname;
const examples = await fetch(new URL("examples.graphql", import.meta.url));
const queries = (await examples.text()).split(/(?<=^})\n\n/m);

ReactDOM.createRoot(document.getElementById("graphiql")).render(
  React.createElement(GraphiQL, {
    fetcher: GraphiQL.createFetcher({
      url: endpoint,
      subscriptionUrl: endpoint.replace(/^http/, "ws"),
      enableIncrementalDelivery: false,
    }),
    defaultTabs: queries.map((query) => ({ query })),
    defaultEditorToolsVisibility: "headers",
  }),
);
