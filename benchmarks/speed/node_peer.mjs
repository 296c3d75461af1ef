// @neo4j/graphql over the graph that neo4j-agent-memory writes: node node_peer.mjs PORT
import { createServer } from "node:http";
import { Neo4jGraphQL } from "@neo4j/graphql";
import { GraphQLScalarType } from "graphql";
import { createYoga } from "graphql-yoga";
import neo4j from "neo4j-driver";

// Its own DateTime is printed by APOC, which is not installed, so times go out as plain text.
const TimeText = new GraphQLScalarType({ name: "TimeText", serialize: String });

const typeDefs = /* GraphQL */ `
  scalar TimeText

  type Message @node {
    id: ID! @id
    role: String!
    content: String!
    timestamp: TimeText
    storedAt: DateTime @alias(property: "timestamp") @timestamp(operations: [CREATE])
  }

  type Conversation @node {
    session_id: String!
    title: String
    created_at: TimeText
    updated_at: TimeText
    messages: [Message!]! @relationship(type: "HAS_MESSAGE", direction: OUT)
  }
`;

const { NEO4J_URI, NEO4J_PASSWORD } = process.env;
const driver = neo4j.driver(NEO4J_URI, neo4j.auth.basic("neo4j", NEO4J_PASSWORD));

// The library has no index for the order in which sessions are listed.
await driver.executeQuery("CREATE INDEX IF NOT EXISTS FOR (n:Conversation) ON n.updated_at");

const server = createYoga({
  schema: await new Neo4jGraphQL({ driver, typeDefs, resolvers: { TimeText } }).getSchema(),
  // A named database spares a round trip for each request.
  context: { sessionConfig: { database: "neo4j" } },
  logging: "error",
});
createServer(server).listen(Number(process.argv[2]), "127.0.0.1");
