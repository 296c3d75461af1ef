"""An identity provider on loopback, which publishes its keys and signs tokens."""

import time
from contextlib import contextmanager
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.api import listening

AUDIENCE = "convotree-tests"


class Issuer:
    def __init__(self):
        self.url = None
        self.published = []
        self.fetches = 0
        self.is_down = False
        self.rotate()

    @property
    def settings(self):
        return {"jwt_issuer": self.url, "jwt_audience": AUDIENCE}

    def rotate(self, algorithm="ES256", keep_old=True):
        self.algorithm, self.key_id = algorithm, uuid4().hex
        if algorithm == "ES256":
            self.key = ec.generate_private_key(ec.SECP256R1())
        else:
            self.key = rsa.generate_private_key(65537, 2048)
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True)
        self.published = [*(self.published if keep_old else []), public | {"kid": self.key_id}]

    def claims(self, **claims):
        """A claim given as None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "someone", "exp": time.time() + 3600}
        return {name: value for name, value in (usual | claims).items() if value is not None}

    def token(self, **claims):
        return signed(self.claims(**claims), self.key, self.algorithm, self.key_id)

    async def discovery(self, _):
        return JSONResponse({"issuer": self.url, "jwks_uri": f"{self.url}/jwks"})

    async def jwks(self, _):
        self.fetches += 1
        return JSONResponse({"keys": self.published}, 503 if self.is_down else 200)


def signed(claims, key, algorithm, key_id):
    return jwt.encode(claims, jwt.Key.load(key, algorithm), algorithm, {"kid": key_id})


@contextmanager
def issuing():
    issuer = Issuer()
    routes = [
        Route("/.well-known/openid-configuration", issuer.discovery),
        Route("/jwks", issuer.jwks),
    ]
    with listening(Starlette(routes=routes)) as (issuer.url, _):
        yield issuer
