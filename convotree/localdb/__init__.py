"""Fetches and runs the local Neo4j."""
