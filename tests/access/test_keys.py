import asyncio
import json

import pytest

from convotree.operations.keys import create_key
from convotree.operations.runtime import Access
from convotree.server.access import Gate
from tests.support.api import ADD, eventually

PING = {"query": "{ sessions { totalCount } }"}


def status(client, **headers):
    return client.http.post("/graphql", json=PING, headers=headers).status_code


def test_the_first_key_closes_every_server_and_revoking_it_reopens_none(serve, command, keys):
    first, second = serve(), serve()
    first.add("s", "kept")
    made = command("keys", "create", "--tenant", first.tenant)
    [key] = made.stdout.splitlines()

    for server in (first, second):
        assert keys.client_with(server, key).contents("s") == ["kept"]
        assert status(server) == 401

    assert command("keys", "revoke", key).exit_code == 0
    for server in (first, second):
        client = keys.client_with(server, key)
        eventually(lambda client=client: status(client) == 401)
        assert status(server) == 401
    assert status(serve()) == 401


def test_a_key_that_a_server_has_not_seen_yet_never_falls_back_to_the_open_tenant(api, keys):
    api.add("s", "the open tenant's")
    _, key = api.call(create_key(api.runtime, f"{api.tenant}-other", Access.READ))
    assert keys.client_with(api, key).contents("s") is None


def test_neither_the_database_nor_the_list_holds_a_key(api, command, cypher, keys):
    words = ["--tenant", "t\x1b[2J", "--user", "ann", "--role", "read", "--name", "dashboard"]
    key = command("keys", "create", *words).stdout.strip()
    keys.make(api)

    secret = key.rpartition("_")[2]
    assert secret not in str(cypher("MATCH (k:ApiKey) RETURN properties(k)"))
    table = command("keys", "list").stdout
    assert secret not in table
    assert "\x1b" not in table
    assert len(table.splitlines()) == 3
    [listed] = json.loads(command("keys", "list", "--json", "--tenant", "t\x1b[2J").stdout)
    assert (listed["user"], listed["role"], listed["name"]) == ("ann", "read", "dashboard")

    assert command("keys", "revoke", listed["id"]).exit_code == 0
    assert json.loads(command("keys", "list", "--json").stdout)[0]["revoked_at"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["create", "--tenant", ""], "tenant must not be empty"),
        (["create", "--tenant", "t", "--user", ""], "user must not be empty"),
        (["revoke", "0123"], "no such key"),
    ],
)
def test_a_wrong_command_names_its_cause_and_closes_nothing(command, cypher, keys, words, cause):
    result = command("keys", *words)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
    assert cypher("MATCH (k:ApiKey|RevokedKey) RETURN k") == []


def test_anything_but_the_key_is_refused(api, keys):
    key = keys.make(api)
    assert status(api, Authorization=f"bearer  {key}") == 200
    for wrong in ("", "Bearer", key, f"Basic {key}", f"Bearer {key[:-1]}", "Bearer a.b.c"):
        response = api.http.post("/graphql", json=PING, headers={"Authorization": wrong})
        assert response.status_code == 401
        assert response.headers["WWW-Authenticate"] == "Bearer"
        assert response.json()["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"
    assert status(api, Authorization=b"Bearer ct_\xff") == 401


def test_the_configured_key_works_beside_stored_ones(serve, keys):
    api = serve(api_key="configured-secret")
    api.add("s", "hello")
    assert keys.client(api, "read").contents("s") == ["hello"]
    assert api.contents("s") == ["hello"]
    assert status(keys.client_with(api, "configured-secre")) == 401


def test_a_role_and_a_user_bound_what_a_key_does(api, keys):
    reader, ann, bob = keys.client(api, "read"), *(keys.client(api, user=u) for u in ("ann", "bob"))
    message = [{"role": "USER", "content": "no"}]
    ann.add("s", "hello")

    assert reader.run('{ session(id: "s") { userId } }') == {"userId": "ann"}
    assert reader.error(ADD, sessionId="s", messages=message)[0] == "FORBIDDEN"
    assert bob.contents("s") is None
    assert bob.error(ADD, sessionId="t", messages=message, userId="ann")[0] == "FORBIDDEN"


def test_unknown_keys_share_their_queries(api, keys, monkeypatch):
    keyring, loads = api.runtime.shared(Gate).keyring, []
    load = keyring.load
    monkeypatch.setattr(keyring, "load", lambda: loads.append(1) or load())

    async def guess():
        guesses = [keyring.identify(f"Bearer ct_{number}") for number in range(500)]
        return await asyncio.gather(*guesses, return_exceptions=True)

    assert {error.code for error in api.call(guess())} == {"UNAUTHENTICATED"}
    assert len(loads) < 50


@pytest.mark.parametrize("cause", ["first key", "revocation", "stop"])
def test_a_stream_is_told_when_its_credential_lapses(api, keys, cause):
    keyring = api.runtime.shared(Gate).keyring
    key = "" if cause == "first key" else keys.make(api)

    async def start():
        return asyncio.create_task(keyring.watch(f"Bearer {key}"))

    async def stop():
        keyring.stop()

    watching = api.call(start())
    if key:
        keys.revoke(api, keys.make(api))
    assert not watching.done()
    if cause == "first key":
        keys.make(api)
    elif cause == "revocation":
        keys.revoke(api, key)
    else:
        api.call(stop())
    eventually(watching.done)
    assert watching.result().code == ("UNAVAILABLE" if cause == "stop" else "UNAUTHENTICATED")
