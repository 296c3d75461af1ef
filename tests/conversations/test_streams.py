"""Messages that grow piece by piece."""

GROW = """mutation($id: ID!, $text: String!, $offset: Int!) {
  appendContent(id: $id, text: $text, offset: $offset) { content }
}"""


def test_a_stream_refuses_gaps_and_other_text_but_takes_a_late_repeat(api):
    [reply] = api.add("s", {"content": "🌳a", "status": "STREAMING"})
    assert api.error(GROW, id=reply, text="b", offset=3)[0] == "CONFLICT"
    assert api.error(GROW, id=reply, text="x", offset=1)[0] == "CONFLICT"
    assert api.run(GROW, id=reply, text="b", offset=2) == {"content": "🌳ab"}
    api.run(
        "mutation($id: ID!) { updateMessage(id: $id, patch: {status: COMPLETE}) { id } }", id=reply
    )
    assert api.run(GROW, id=reply, text="b", offset=2) == {"content": "🌳ab"}
    assert api.error(GROW, id=reply, text="c", offset=3)[0] == "CONFLICT"


def test_a_piece_of_a_stream_is_one_statement_and_keeps_the_previews_true(api):
    [reply] = api.add("s", {"content": "", "status": "STREAMING"})
    content = ""
    for piece in [" " * 120, "🌳", "x" * 2000, "y"]:
        with api.statements() as sent:
            grown = api.run(GROW, id=reply, text=piece, offset=len(content))
        content += piece
        assert (grown["content"], len(sent)) == (content, 1)
    session = api.run('{ session(id: "s") { firstMessagePreview lastMessagePreview } }')
    assert list(session.values()) == [" " * 100] * 2
    assert api.damage() == []


def test_a_stream_cannot_outgrow_the_limit_or_a_summary_of_it(serve):
    api = serve(max_message_bytes=8000)
    [reply] = api.add("s", {"content": "We met.", "status": "STREAMING"})
    assert api.error(GROW, id=reply, text="🌳" * 1999, offset=7)[0] == "LIMIT_EXCEEDED"
    api.run('mutation { generateSummary(sessionId: "s", includeEntities: false) { id } }')
    api.run(GROW, id=reply, text=" Or not.", offset=7)
    assert api.run('{ session(id: "s") { summary { id } } }') == {"summary": None}
