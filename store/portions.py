"""Cuts a list of messages to size inside Cypher, before any of their text is sent."""


def portion_length(messages: str, size: str, enough: object, at_least: int = 1) -> str:
    """Cypher for how many of the list it takes until `size`, said of each `m`, sums to `enough`."""
    return f"""reduce(taken = [0, 0], m IN {messages} |
        CASE WHEN taken[0] >= {at_least} AND taken[1] >= {enough} THEN taken
        ELSE [taken[0] + 1, taken[1] + coalesce({size}, 0)] END
    )[0]"""
