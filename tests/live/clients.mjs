// Follows a session with each of the usual JavaScript clients, and prints what they saw.
import { createClient as createEventClient } from "graphql-sse";
import { createClient as createSocketClient } from "graphql-ws";

const [url, key] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${key}` };
const clients = {
  "graphql-ws": createSocketClient({ url: url.replace("http", "ws"), connectionParams: headers }),
  "graphql-sse": createEventClient({ url, headers }),
};
const CHANGES =
  "subscription($id: ID!) { sessionChanges(sessionId: $id) { messages { content } } }";
const ADD = `mutation($id: ID!, $content: String) {
  addMessage(sessionId: $id, message: { role: USER, content: $content }) { id }
}`;

const report = {};
for (const [id, client] of Object.entries(clients)) {
  const seen = [];
  const toSend = ["first", "second"];
  for await (const { data } of client.iterate({ query: CHANGES, variables: { id } })) {
    seen.push(data.sessionChanges.messages.map((message) => message.content));
    const content = toSend.shift();
    if (!content) break;
    for await (const { errors } of client.iterate({ query: ADD, variables: { id, content } })) {
      if (errors) throw new Error(JSON.stringify(errors));
    }
  }
  const errors = await client
    .iterate({ query: CHANGES, variables: { id: "" } })
    .next()
    .then(
      ({ value }) => value.errors,
      (thrown) => thrown,
    );
  report[id] = { seen, refusal: errors[0].extensions.code };
  await client.dispose();
}
console.log(JSON.stringify(report));
