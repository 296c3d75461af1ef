"""How well and how smoothly search works, through the GraphQL API."""
