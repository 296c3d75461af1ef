"""The marks that queue a message for background work."""


def marks(message: str) -> str:
    """Entries for a Cypher map that queue `message`, a node or a map of its properties."""
    finished = f"coalesce({message}.status, '') <> 'streaming'"
    return f"""keywords_due: CASE WHEN {finished} THEN timestamp() END,
        entities_due:
            CASE WHEN {finished} AND {message}.skip_entities IS NULL THEN timestamp() END"""
