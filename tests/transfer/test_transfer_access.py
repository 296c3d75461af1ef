"""Import, export and migration act within the caller's credential."""

import json

import httpx

from tests.support.histories import tides

MIGRATE = "mutation { migrateMessageLinks { id } }"


def exported(client, **query):
    return [json.loads(line) for line in client.http.get("/export", params=query).iter_lines()]


def test_each_role_may_do_only_its_part(api, keys):
    reader, writer = keys.client(api, "read"), keys.client(api, "write")
    assert reader.http.post("/import", json=tides()).status_code == 403
    assert writer.http.post("/import", json=tides()).json()["sessions"] == 1
    assert len(exported(reader)) == 1
    for method, path in (("POST", "/import"), ("GET", "/export")):
        assert httpx.request(method, api.url + path, trust_env=False).status_code == 401
    for client in (writer, keys.client(api, "admin", user="u1")):
        assert client.error(MIGRATE)[0] == "FORBIDDEN"


def test_a_users_credential_neither_reads_nor_changes_anothers_sessions(api, keys, load):
    victim, other = keys.client(api, user="u1"), keys.client(api, user="u2")
    victim.add("chat", "Private")
    assert exported(other) == exported(other, user="u1") == []
    assert other.http.get("/export", params={"session": "chat"}).status_code == 404
    assert other.http.post("/import", params={"user": "u1"}, json=tides()).status_code == 403

    [before] = exported(victim)
    forged = json.loads(json.dumps(before).replace("Private", "Forged"))
    forged["messages"].append(
        forged["messages"][0]
        | {
            "id": "00000000-0000-4000-8000-000000000001",
            "parentId": forged["headId"],
            "sequence": 2,
        }
    )
    for owner in ("u1", "u2", None):
        load(forged | {"userId": owner}, other)
    assert exported(victim) == [before]
    [copy] = exported(other)
    assert (copy["userId"], [m["content"] for m in copy["messages"]]) == ("u2", ["Forged"] * 2)
    assert api.damage() == []
