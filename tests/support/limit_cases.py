"""For each limit, a request just under it and requests far over, at whatever it is set to."""

import json
from collections.abc import Callable
from typing import NamedTuple

from convotree.settings.limits import MIB
from tests.support.api import ADD
from tests.support.streams import open_socket

FAN = 10
"""The number of children that the root of the session "fan" has."""

_TOKENS_PER_ALIAS = 3
_UNNAMED = "validation"
"""graphql-core's own bound on its work, which is no setting."""


class Case(NamedTuple):
    limit: str
    name: str
    is_allowed: bool
    body: Callable[[], str]


def plant(api, limits):
    """The sessions that the requests read."""
    [root] = api.add("fan", "root")
    for _ in range(FAN):
        api.add("fan", "reply", parentId=root)
    # As long as a message can be without its size being stored.
    length = min(1000, limits.max_response_bytes // limits.max_response_objects * 3 // 4)
    api.add("page", *["x" * length] * limits.max_batch_messages)
    for _ in range(limits.max_response_bytes // limits.max_message_bytes):
        api.add("large", "x" * limits.max_message_bytes)
    api.add("short", "The garden needs water on Friday.")


def post(api, body):
    """The answer's errors. It goes in parts, since httpx takes quadratic time over one piece."""
    parts = (body[start : start + MIB] for start in range(0, len(body), MIB))
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    return api.http.post("/graphql", content=parts, headers=headers).json().get("errors", [])


def send_over_socket(api, body):
    with open_socket(api, compression=None, ping_interval=None) as socket:
        socket.send(id="", type="subscribe", payload=json.loads(body))
        reply = socket.receive(seconds=None)
    return reply["payload"] if reply["type"] == "error" else reply["payload"].get("errors", [])


def problem_with(case, errors):
    """What is wrong with an answer that has these errors, if anything."""
    if case.is_allowed:
        return errors[0]["message"] if errors else None
    refusals = [e["message"] for e in errors if e["extensions"]["code"] == "LIMIT_EXCEEDED"]
    variable = "" if case.limit == _UNNAMED else f"CONVOTREE_{case.limit.upper()}"
    if not any(variable in message for message in refusals):
        return errors[0]["message"] if errors else "It was let through."
    return None


def _request(query, **variables):
    return json.dumps({"query": query, "variables": variables}, separators=(",", ":"))


def _add(message, count=1, **options):
    messages = [{"role": "USER", **message}] * count
    return _request(ADD, **{"sessionId": "s", "messages": messages} | options)


def _calls(count):
    return _add(
        {"role": "ASSISTANT", "toolCalls": [{"id": "", "name": "", "arguments": ""}] * count}
    )


def _add_json(field, text):
    return _add({field: "HERE"}).replace('"HERE"', text)


def _padded(size):
    return _request("{ __typename }").ljust(size)


def _aliased(selection, count):
    return " ".join(f"a{number}: {selection}" for number in range(count))


def _on(session, selection):
    return f'{{ session(id: "{session}") {{ {selection} }} }}'


def _ancestry(depth):
    return _request(_on("short", "head {" + "parent {" * (depth - 3) + "id" + "}" * (depth - 2)))


def _fragments(on, levels, step, last):
    """Each level spreads the next where `step` says NEXT."""
    bodies = [step.replace("NEXT", f"...f{level + 1}") for level in range(levels)] + [last]
    return " ".join(f"fragment f{n} on {on} {{ {body} }}" for n, body in enumerate(bodies))


def _loop(turns, is_cached=True):
    sizes = [FAN + (0 if is_cached else turn) for turn in range(turns)]
    down = "".join(f"parent {{ children(first: {size}) {{ " for size in sizes)
    return _request(_on("fan", f"head {{ {down} id {'}' * 2 * turns} }}"))


def _summaries(count):
    each = 'a{0}: conversationSummary(sessionId: "short", maxTokens: {0}) {{ id }}'
    return _request("{" + " ".join(each.format(100 + count + n) for n in range(count)) + "}")


def cases(limits):
    """Far over a limit is as far as the next one allows, which is mostly the request's size."""
    room = limits.max_request_bytes * 9 // 10
    page, depth, tokens = limits.max_page_size, limits.max_json_depth, limits.max_query_tokens
    longest_id, batch = "x" * limits.max_id_length, limits.max_batch_messages
    containers = limits.max_json_containers
    copies = limits.max_response_bytes // limits.max_message_bytes
    pages = limits.max_response_objects // batch
    page_of_ids = f"messages(last: {batch}) {{ nodes {{ id }} }}"
    distinct_pages = " ".join(
        f"a{n}: messages(last: {batch - n}) {{ nodes {{ content }} }}" for n in range(pages - 1)
    )
    search = '{{ searchMessages(query: "garden", mode: KEYWORD, limit: {}) {{ unindexedCount }} }}'
    doubling = _fragments(
        "Message",
        23,
        "a: parent { children(first: 1) { NEXT } } b: parent { children(first: 1) { NEXT } }",
        "id",
    )
    table = {
        "max_request_bytes": (
            {"a body at the limit": lambda: _padded(limits.max_request_bytes)},
            {"a body of eight times that": lambda: _padded(8 * limits.max_request_bytes)},
        ),
        "max_message_bytes": (
            {
                "content at the limit": lambda: _add({"content": "x" * limits.max_message_bytes}),
                "raw at the limit, all numbers": lambda: _add(
                    {"raw": [0] * (limits.max_message_bytes // 2 - 1)}
                ),
            },
            {
                "long content": lambda: _add({"content": "x" * room}),
                "raw of numbers": lambda: _add({"raw": [0] * (room // 2)}),
            },
        ),
        "max_json_containers": (
            {
                "empty lists to the limit": lambda: _add({"raw": [[]] * (containers - 10)}),
                "more brackets than that, in text": lambda: _add({"content": "[" * 2 * containers}),
            },
            {"as many empty lists as fit": lambda: _add({"raw": [[]] * (room // 3)})},
        ),
        "max_input_items": (
            {"tool calls to the limit": lambda: _calls(limits.max_input_items - 1)},
            {"as many tool calls as fit": lambda: _calls(room // 40)},
        ),
        "max_metadata_bytes": (
            {
                "metadata at the limit": lambda: _add(
                    {"metadata": {"": "x" * (limits.max_metadata_bytes - 7)}}
                )
            },
            {"large metadata": lambda: _add({"metadata": {"": "x" * room}})},
        ),
        "max_json_depth": (
            {"JSON nested to the limit": lambda: _add_json("raw", "[" * depth + "]" * depth)},
            {
                "JSON 900 deep": lambda: _add_json("raw", "[" * 900 + "]" * 900),
                "JSON as deep as its lists allow": lambda: _add_json(
                    "raw", "[" * (containers - 10) + "]" * (containers - 10)
                ),
            },
        ),
        "max_id_length": (
            {
                "ids at the limit": lambda: _add(
                    {"externalId": longest_id}, sessionId=longest_id, userId=longest_id
                )
            },
            {
                "a long session id": lambda: _add({}, sessionId="x" * room),
                "a long user id": lambda: _add({}, userId="x" * room),
                "a long external id": lambda: _add({"externalId": "x" * room}),
            },
        ),
        "max_batch_messages": (
            {"a full batch": lambda: _add({"content": "hello"}, batch)},
            {"as many messages as fit": lambda: _add({}, room // 16)},
        ),
        "max_page_size": (
            {
                "a full page": lambda: _request(
                    _on("page", f"messages(first: {page}) {{ nodes {{ id }} }}")
                )
            },
            {
                "a page of two billion": lambda: _request(
                    _on("page", "messages(first: 2000000000) { nodes { id } }")
                )
            },
        ),
        "max_search_limit": (
            {"a full search": lambda: _request(search.format(limits.max_search_limit))},
            {"a search for two billion": lambda: _request(search.format(2_000_000_000))},
        ),
        "max_query_depth": (
            {"a query nested to the limit": lambda: _ancestry(limits.max_query_depth)},
            {
                "a query as deep as its tokens allow": lambda: _ancestry(tokens // 4),
                "a chain of fragments": lambda: _request(
                    _on("short", "head { ...f0 }")
                    + _fragments("Message", tokens // 12, "parent { NEXT }", "id")
                ),
            },
        ),
        "max_query_tokens": (
            {
                "aliases to the limit": lambda: _request(
                    f"{{ {_aliased('__typename', (tokens - 2) // _TOKENS_PER_ALIAS)} }}"
                ),
                "fragments that double 40 times in place": lambda: _request(
                    "{ ...f0 }" + _fragments("Query", 40, "NEXT NEXT", "__typename")
                ),
            },
            {"as many aliases as fit": lambda: _request(f"{{ {_aliased('id', room // 14)} }}")},
        ),
        _UNNAMED: (
            {"one field repeated 500 times": lambda: _request(_on("short", "id " * 500))},
            {
                "one field repeated throughout": lambda: _request(
                    _on("short", "id " * (tokens - 20))
                )
            },
        ),
        "max_response_objects": (
            {
                "pages to the limit": lambda: _request(
                    _on("page", _aliased(page_of_ids, pages - 1))
                ),
                "pages that each load anew": lambda: _request(_on("page", distinct_pages)),
            },
            {
                "aliases of a page": lambda: _request(
                    _on("page", _aliased(page_of_ids, tokens // 20))
                ),
                "a loop of parent and children": lambda: _loop(20),
                "such a loop that loads anew at each turn": lambda: _loop(20, is_cached=False),
                "aliases of a loaded field on each row": lambda: _request(
                    _on("page", page_of_ids.replace("id", _aliased("siblingCount", tokens // 4)))
                ),
                "fragments that double 23 times in depth": lambda: _request(
                    _on("fan", "head { ...f0 }") + doubling
                ),
            },
        ),
        "max_response_bytes": (
            {
                "large messages, to the limit": lambda: _request(
                    _on("large", f"messages(last: {copies - 1}) {{ nodes {{ content }} }}")
                ),
                "a large message, to the limit": lambda: _request(
                    _on("large", _aliased("head { content }", copies - 1))
                ),
                "the same, as a mutation's result": lambda: _request(
                    'mutation { upsertSession(id: "large") {'
                    + _aliased("head { content }", copies - 1)
                    + "} }"
                ),
            },
            {
                "a large message, under many aliases": lambda: _request(
                    _on("large", _aliased("head { content }", tokens // 10))
                )
            },
        ),
        "max_request_summaries": (
            {"summaries to the limit": lambda: _summaries(limits.max_request_summaries)},
            {"as many summaries as fit": lambda: _summaries(tokens // 20)},
        ),
    }
    return [
        Case(limit, name, is_allowed, body)
        for limit, sides in table.items()
        for is_allowed, bodies in zip((True, False), sides, strict=True)
        for name, body in bodies.items()
    ]
