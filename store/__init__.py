"""All Cypher. Typed records come out."""
