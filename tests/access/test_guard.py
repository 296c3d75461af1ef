"""Origins and the rate limit."""

import pytest

from convotree import Settings
from convotree.server import rates
from convotree.server.credentials import Credential

PING = {"query": "{ __typename }"}
SITE = "https://dashboard.example"
PREFLIGHT = {
    "Access-Control-Request-Method": "POST",
    "Access-Control-Request-Headers": "authorization, content-type",
}


def ping(api, **headers):
    return api.http.post("/graphql", json=PING, headers=headers)


def test_an_open_server_answers_only_its_own_pages_at_localhost(api):
    assert ping(api, Origin=api.url).status_code == 200
    assert ping(api, Host="localhost:1", Origin="http://localhost:1").status_code == 200
    assert ping(api, Host="[::1]:1").status_code == 200
    assert ping(api, **{"Sec-Fetch-Site": "same-origin"}).status_code == 200
    assert api.http.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    for foreign in (
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "["},
        {"Origin": SITE},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "203.0.113.9"},
    ):
        assert ping(api, **foreign).status_code == 403, foreign


def test_an_open_server_lets_in_a_listed_origin_but_never_all(serve):
    assert ping(serve(cors_origins=SITE), Origin=SITE).status_code == 200
    assert ping(serve(cors_origins="*"), Origin=SITE).status_code == 403


def test_cors_is_off_until_origins_are_listed(serve, monkeypatch):
    def allowed(api, origin):
        preflight = api.http.options("/graphql", headers=PREFLIGHT | {"Origin": origin})
        refused = ping(api, Origin=origin, Authorization="")
        responses = (preflight, ping(api, Origin=origin), refused)
        return {response.headers.get("Access-Control-Allow-Origin") for response in responses}

    assert allowed(serve(api_key="secret"), SITE) == {None}
    monkeypatch.setenv("CONVOTREE_CORS_ORIGINS", f"http://localhost:5173, {SITE}/")
    listed = serve(api_key="secret")
    assert allowed(listed, SITE) == {SITE}
    assert allowed(listed, f"{SITE}.example") == {None}


def test_each_credential_has_its_own_rate_limit(serve, keys):
    api = serve(rate_limit_per_minute=2, user_rate_limit_per_minute=1)
    eager, other, ann = keys.client(api), keys.client(api), keys.client(api, user="ann")
    assert [ping(eager).status_code for _ in range(3)] == [200, 200, 429]
    assert [ping(ann).status_code for _ in range(2)] == [200, 429]
    assert ping(other).status_code == 200

    refused = ping(ann)
    [error] = refused.json()["errors"]
    assert "CONVOTREE_USER_RATE_LIMIT_PER_MINUTE" in error["message"]
    assert 1 <= int(refused.headers["Retry-After"]) == error["extensions"]["retryAfter"] <= 60
    assert ann.http.get("/healthz").status_code == 200


@pytest.mark.parametrize("per_minute", [1, 7, 600, 6000])
def test_a_minutes_worth_is_let_in_at_once_and_one_more_after_retry_after(monkeypatch, per_minute):
    now = 123_456_789
    monkeypatch.setattr(rates, "monotonic_ns", lambda: now)
    limiter, credential = (
        rates.Rates(Settings(rate_limit_per_minute=per_minute)),
        Credential("", ""),
    )
    for _ in range(per_minute):
        limiter.charge(credential)
    with pytest.raises(rates.RateLimitedError) as refusal:
        limiter.charge(credential)
    now += refusal.value.retry_after * 10**9
    limiter.charge(credential)
