"""Reads back all that a server holds."""

MESSAGE = """id externalId parentId sequence role name content parts toolCalls { id name arguments }
    toolCallId raw status usage { model inputTokens outputTokens } metadata timestamp isActive"""
SESSIONS = f"""{{ sessions(orderBy: CREATED_AT, orderDir: ASC) {{ nodes {{
    id title userId metadata createdAt updatedAt messageCount inputTokens outputTokens
    firstMessagePreview lastMessagePreview firstMessageAt lastMessageAt head {{ id content }}
    messages(branches: ALL) {{ nodes {{ {MESSAGE} }} }}
}} }} }}"""


def sessions_of(api):
    """Every field of every session, after a check for damage."""
    assert api.damage() == []
    nodes = api.run(SESSIONS)["nodes"]
    return [session | {"messages": session["messages"]["nodes"]} for session in nodes]
