"""Small conversation files, with the quirks that real ones have."""

import json

CHAT_ID = "6f1c2a9e-0b7d-4c55-9a31-52e8d0c4b7aa"
START = 1_700_000_000


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def chatgpt_node(parent, role, content, time=None, *, name=None, **fields):
    if isinstance(content, str):
        content = {"content_type": "text", "parts": [content]}
    message = {
        "author": {"role": role, "name": name, "metadata": {}},
        "create_time": None if time is None else START + time,
        "content": content,
        "status": "finished_successfully",
        "recipient": "all",
        "metadata": {},
    }
    return {"parent": parent, "message": message | fields}


def chatgpt_chat(nodes, head, *, chat_id=CHAT_ID, title="Tides", updated=100):
    """Lists children before their parents, as real exports may."""
    nodes = {"root": {"parent": None, "message": None}, **nodes}
    mapping = {key: {"id": key, **node, "children": []} for key, node in reversed(nodes.items())}
    for key, node in nodes.items():
        if node["parent"] in mapping:
            mapping[node["parent"]]["children"].append(key)
    return {
        "id": chat_id,
        "title": title,
        "create_time": START,
        "update_time": START + updated,
        "current_node": head,
        "mapping": mapping,
    }


def tide_nodes():
    """A hidden message with no time, a gap, a reply older than its question, and two forks."""
    hidden = {"is_visually_hidden_from_conversation": True}
    return {
        "hidden": chatgpt_node("root", "system", "", metadata=hidden),
        "ask": chatgpt_node("hidden", "user", "Why two tides a day?", 10.25),
        "gap": {"parent": "ask", "message": None},
        "moon": chatgpt_node("gap", "assistant", "The Moon.", 5, metadata={"model_slug": "gpt-4"}),
        "more": chatgpt_node("moon", "user", "And the Sun?", None),
        "bulges": chatgpt_node("ask", "assistant", "Two bulges.", 30),
        "reworded": chatgpt_node("hidden", "user", "Explain tides.", 40),
    }


def tides(**heading):
    return chatgpt_chat(tide_nodes(), "more", **heading)


def chatgpt_with_tools():
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
    voice = {"content_type": "audio_transcription", "text": "Plot it."}
    thoughts = {
        "content_type": "thoughts",
        "thoughts": [{"summary": "Plan", "content": "Use sine."}],
    }
    nodes = {
        "ask": chatgpt_node(
            "root",
            "user",
            {"content_type": "multimodal_text", "parts": [image, voice, "Please"]},
            1,
        ),
        "think": chatgpt_node("ask", "assistant", thoughts, 2),
        "call": chatgpt_node(
            "think", "assistant", {"content_type": "code", "text": "plot()"}, 3, recipient="python"
        ),
        "output": chatgpt_node(
            "call", "tool", {"content_type": "execution_output", "text": "ok"}, 4, name="python"
        ),
        "page": chatgpt_node(
            "output", "tool", {"content_type": "tether_browsing_display", "result": "A page"}, 5
        ),
        "cut": chatgpt_node(
            "page", "assistant", "Here it", 6, status="finished_partial_completion"
        ),
    }
    return chatgpt_chat(nodes, "cut", chat_id="2d0e7c1b-8f44-4b0a-b6d3-7a9c1e5f2b60", title=None)


def claude_chat():
    def said(key, parent, sender, minute, **fields):
        time = f"2025-03-01T09:{minute:02}:00.500000Z"
        return {
            "uuid": key,
            "parent_message_uuid": parent,
            "sender": sender,
            "created_at": time,
            **fields,
        }

    blocks = [
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "tool_use", "name": "search", "input": {"q": "rye"}},
        {"type": "tool_result", "name": "search", "content": [{"type": "text", "text": "70%"}]},
        {"type": "text", "text": "Use 70% water."},
    ]
    notes = [{"file_name": "notes.txt", "extracted_content": "rye, salt"}]
    return {
        "uuid": "b3a1f0d2-6c7e-4e19-8d25-0f4a9c8e7b11",
        "name": "Rye bread",
        "created_at": "2025-03-01T09:00:00Z",
        "updated_at": "2025-03-01T09:30:00Z",
        "current_leaf_message_uuid": "first",
        "chat_messages": [
            said(
                "ask",
                "00000000-0000-4000-8000-000000000000",
                "human",
                1,
                text="How wet?",
                attachments=notes,
            ),
            said(
                "first",
                "ask",
                "assistant",
                1,
                text="Look it up. This block is not supported.",
                content=blocks,
            ),
            said(
                "retry",
                "ask",
                "assistant",
                2,
                text="",
                content=[{"type": "text", "text": "Quite wet."}],
            ),
        ],
    }


def openai_chat():
    call = {
        "id": "call_1",
        "type": "function",
        "function": {"name": "weather", "arguments": '{"city":  "Oslo"}'},
    }
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    return {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "name": "visitor",
                "content": [{"type": "text", "text": "Rain here?"}, picture],
            },
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "4 mm"},
            {"role": "assistant", "content": "Yes ☔"},
        ],
        "tools": [{"type": "function", "function": {"name": "weather"}}],
    }


def chat(*texts, **fields):
    roles = ("user", "assistant")
    return {
        "messages": [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)],
        **fields,
    }


def sharegpt_chat():
    turns = [
        ("human", "Add 2 and 3."),
        ("function_call", '{"name": "add", "arguments": {"a": 2, "b": 3}}'),
        ("observation", "5"),
        ("gpt", "It is 5."),
    ]
    return {"id": 1, "conversations": [{"from": role, "value": text} for role, text in turns]}


def oasst_messages(tree="9c0d1e2f-3a4b-4c5d-8e6f-708192a3b4c5"):
    def said(name, parent, role, second, rank=None):
        return {
            "message_id": tree if parent is None else f"{tree}-{name}",
            "parent_id": parent and (tree if parent == "ask" else f"{tree}-{parent}"),
            "message_tree_id": tree,
            "role": role,
            "text": name,
            "rank": rank,
            "created_date": f"2023-02-01T10:00:{second:02}+00:00",
        }

    return [
        said("ask", None, "prompter", 0),
        said("worse", "ask", "assistant", 1, rank=1),
        said("better", "ask", "assistant", 2, rank=0),
        said("thanks", "better", "prompter", 3),
        said("why", "worse", "prompter", 4),
    ]


def oasst_tree():
    messages = {m["message_id"]: m | {"replies": []} for m in oasst_messages()}
    for message in messages.values():
        tree = message.pop("message_tree_id")
        if message["parent_id"]:
            messages[message["parent_id"]]["replies"].append(message)
    return {"message_tree_id": tree, "prompt": messages[tree]}
