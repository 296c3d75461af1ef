"""Times convotree beside neo4j-agent-memory and @neo4j/graphql: `make bench ARGS=--help`."""
