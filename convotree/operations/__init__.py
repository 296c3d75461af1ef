"""Each use case once, for GraphQL, MCP and the commands to share."""
