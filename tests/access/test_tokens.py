import asyncio
import time

import jwt
import pytest
from pydantic import ValidationError

from convotree import Settings
from convotree.server import tokens
from convotree.server.access import Gate
from tests.support.api import ADD, eventually
from tests.support.issuer import Issuer, issuing, signed

MESSAGE = {"sessionId": "s", "messages": [{"role": "USER", "content": "hello"}]}


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setattr(tokens, "RETRY_SECONDS", 0.05)
    with issuing() as issuer:
        yield issuer


def ask(api, token):
    headers = {"Authorization": f"Bearer {token}"}
    return api.http.post("/graphql", json={"query": "{ sessions { totalCount } }"}, headers=headers)


def test_claims_give_the_tenant_the_user_and_the_role(serve, issuer, keys, tenant):
    api = serve(**issuer.settings)

    def client(**claims):
        return keys.client_with(api, issuer.token(**{"tenant": tenant} | claims))

    client(sub="ann", role=["offline", "write"]).add("s", "hello")
    assert client(sub="ann").run('{ session(id: "s") { userId } }') == {"userId": "ann"}
    assert client(sub="ann", role="owner").error(ADD, **MESSAGE)[0] == "FORBIDDEN"
    assert client(sub="bob").contents("s") is None
    assert client(sub="ann", tenant="another").contents("s") is None
    assert ask(api, "none").status_code == 401
    assert issuer.fetches == 1


def test_a_token_without_a_user_covers_its_tenant_only_if_that_is_allowed(
    serve, issuer, keys, tenant
):
    api, token = (
        serve(**issuer.settings, jwt_require_user=False),
        issuer.token(tenant=tenant, sub=None),
    )
    keys.client_with(api, issuer.token(tenant=tenant, sub="ann", role="write")).add("s", "hello")
    assert keys.client_with(api, token).contents("s") == ["hello"]
    assert "lacks the claim 'sub'" in ask(serve(**issuer.settings), token).text


def test_claims_may_be_nested_or_named_by_url_and_the_tenant_fixed(serve, issuer, keys, tenant):
    issuer.rotate("RS256")
    api = serve(
        **issuer.settings,
        jwt_jwks_url=f"{issuer.url}/jwks",
        jwt_tenant=tenant,
        jwt_user_claim="https://example.com/user",
        jwt_role_claim="realm_access.roles",
    )
    claims = {"https://example.com/user": 7, "realm_access": {"roles": ["write"]}}
    keys.client_with(api, issuer.token(tenant="ignored", **claims)).add("s", "hello")
    assert keys.client(api).run('{ session(id: "s") { userId } }') == {"userId": "7"}


def test_a_wrong_token_is_refused_with_its_reason(serve, issuer):
    shared = b"a symmetric key that the issuer publishes"
    issuer.published.append(jwt.algorithms.HMACAlgorithm.to_jwk(shared, True) | {"kid": "shared"})
    api, stranger = serve(**issuer.settings), Issuer()
    claims, key_id = issuer.claims(tenant="t"), issuer.key_id
    wrong = [
        (issuer.token(tenant="t", exp=time.time() - 1), "expired"),
        (issuer.token(tenant="t", exp=time.time() - 3600), "expired"),
        (issuer.token(tenant="t", exp=None), "lacks the claim 'exp'"),
        (issuer.token(tenant="t", exp=float("inf")), "malformed"),
        (issuer.token(tenant="t", nbf=time.time() + 3600), "not valid yet"),
        (issuer.token(tenant="t", aud="another"), "another audience"),
        (issuer.token(tenant="t", aud=None), "lacks the claim 'aud'"),
        (issuer.token(tenant="t", iss="https://example.com"), "another issuer"),
        (issuer.token(), "lacks the claim 'tenant'"),
        (issuer.token(tenant=["t"]), "not a string"),
        (issuer.token(tenant="t", sub=""), "not a valid id"),
        (signed(claims, stranger.key, "ES256", key_id), "signature"),
        (jwt.encode(claims, None, "none", {"kid": key_id}), "signature"),
        (signed(claims, shared, "HS256", key_id), "signature"),
        (signed(claims, shared, "HS256", "shared"), "does not publish"),
        ("not.a.token", "malformed"),
    ]
    for token, reason in wrong:
        response = ask(api, token)
        assert response.status_code == 401, reason
        assert reason in response.json()["errors"][0]["message"]


def test_the_issuers_keys_are_followed_through_an_outage_and_a_rotation(serve, issuer):
    issuer.is_down = True
    api, old = serve(**issuer.settings), issuer.token(tenant="t")
    assert ask(api, old).status_code == 503
    issuer.is_down = False
    eventually(lambda: ask(api, old).status_code == 200)

    issuer.is_down = True
    eventually(lambda: ask(api, Issuer().token()).status_code == 503)
    assert ask(api, issuer.token(tenant="u")).status_code == 200

    issuer.is_down = False
    issuer.rotate(keep_old=False)
    eventually(lambda: ask(api, issuer.token(tenant="t")).status_code == 200)
    assert ask(api, old).status_code == 401


def test_unknown_signing_keys_do_not_flood_the_issuer(serve, issuer, monkeypatch):
    monkeypatch.setattr(tokens, "RETRY_SECONDS", 3600)
    api = serve(**issuer.settings)
    assert {ask(api, Issuer().token()).status_code for _ in range(10)} == {401}
    assert issuer.fetches == 1


def test_a_stream_ends_when_its_token_expires(serve, issuer):
    api = serve(**issuer.settings)
    assert ask(api, issuer.token(tenant="t")).status_code == 200
    expiry = time.time() + 0.5
    watching = api.runtime.shared(Gate).keyring.watch(
        f"Bearer {issuer.token(tenant='t', exp=expiry)}"
    )
    assert "expired" in str(api.call(asyncio.wait_for(watching, 60)))
    assert time.time() >= expiry


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"jwt_issuer": "https://example.com"}, "CONVOTREE_JWT_AUDIENCE"),
        ({"jwt_audience": "a"}, "need it"),
        ({"jwt_issuer": "http://example.com", "jwt_audience": "a"}, "https://"),
        (
            {"jwt_issuer": "i", "jwt_audience": "a", "jwt_jwks_url": "http://example.com"},
            "https://",
        ),
        ({"api_key": " \n"}, "not blank"),
        ({"cors_origins": "example.com"}, "must look like"),
        ({"cors_origins": "https://example.com/app"}, "no path"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**settings)
