"""Text that is put in the wrong place comes back in no error, and goes into no log."""

import json
import logging

from tests.support.api import ADD

SECRET = "7731plumcake"
WORD = "plumcake7731"


def test_misplaced_text_is_never_repeated(api, caplog):
    user = {"role": "USER"}
    as_variables = [
        user | {SECRET: 1},
        user | {f"it's {SECRET}, found: ": 1},
        user | {SECRET * 40: 1},
        user | {"usage": {SECRET: SECRET}},
        user | {"usage": {"inputTokens": SECRET}},
        user | {"content": {SECRET: SECRET}},
        {"role": SECRET * 40},
        {"role": [SECRET]},
    ]
    in_documents = [
        f"{{role: USER, {WORD}: 1}}",
        f"{{role: {WORD}}}",
        f"{{role: USER, raw: {{{WORD}: 1, {WORD}: 2}}}}",
        '{role: USER, content: "the code is ".7731}',
        r'{role: USER, content: "C:\uplumcake"}',
    ]
    caplog.set_level(logging.INFO)
    responses = [api.send(ADD, sessionId="s", messages=[each]) for each in as_variables] + [
        api.send(f'mutation {{ addMessage(sessionId: "s", message: {each}) {{ id }} }}')
        for each in in_documents
    ]
    for response in responses:
        assert response["errors"][0]["extensions"]["code"] == "BAD_INPUT"
        assert not any(part in json.dumps(response) for part in ("plum", "7731")), response
    assert "plum" not in caplog.text


def test_an_unknown_field_is_answered_with_its_place_and_the_known_ones(api):
    messages = [{"role": "USER"}, {"role": "USER", "usage": {"tokens": 1}}]
    _, message = api.error(ADD, sessionId="s", messages=messages)
    assert message.endswith(
        "[1].usage': A field is unknown. UsageInput has model, inputTokens, outputTokens."
    )
