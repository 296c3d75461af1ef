"""Stores a reply while it is written. Open the viewer to watch it grow.

python examples/streaming_reply.py
"""

import time
from collections.abc import Iterable, Iterator

from convotree_client import Client

SESSION = "streaming"


def store_reply(client: Client, pieces: Iterable[str]) -> None:
    reply = client.add_message(SESSION, {"role": "assistant", "status": "streaming"})
    offset = 0
    try:
        for piece in pieces:
            offset = client.append_content(reply.id, piece, offset)
            print(piece, end="", flush=True)
    except BaseException:
        client.update_message(reply.id, status="interrupted")
        raise
    client.update_message(reply.id, status="complete")


def slowly(text: str) -> Iterator[str]:
    """Stands in for a model's stream. With a fast model, join its tokens into larger pieces."""
    for line in text.splitlines(keepends=True):
        time.sleep(0.3)
        yield line


if __name__ == "__main__":
    with Client() as client:
        client.add_message(SESSION, {"role": "user", "content": "How do I plant a tree?"})
        store_reply(client, slowly("1. Dig a wide hole.\n2. Set the tree in. 🌳\n3. Water it.\n"))
