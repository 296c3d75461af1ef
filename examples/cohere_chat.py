"""A chat with Cohere that remembers, across runs and across conversations.

CO_API_KEY=... python examples/cohere_chat.py [SESSION]

Each line of input is a turn.
"""

import sys

import cohere
from convotree_client import Client, Usage

MODEL = "command-a-03-2025"
SESSION = sys.argv[1] if sys.argv[1:] else "cohere-chat"

model = cohere.ClientV2()

with Client() as memory:
    for question in filter(None, map(str.strip, sys.stdin)):
        memory.add_message(SESSION, {"role": "user", "content": question}, user_id="example-user")

        # The latest turns, a summary of the rest, and what matches in the user's other sessions.
        context = memory.context(SESSION, query=question, max_tokens=4000)
        response = model.chat(model=MODEL, messages=context.prompt)

        answer = "".join(p.text for p in response.message.content or () if p.type == "text")
        memory.add_message(SESSION, {"role": "assistant", "content": answer, "usage": Usage(MODEL)})
        print(answer)
