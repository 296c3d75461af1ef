"""Credentials for tests."""

from contextlib import ExitStack

import pytest

from convotree.operations.keys import create_key, revoke_key
from convotree.operations.runtime import Access
from convotree.server.access import Gate
from tests.support.api import Api

FORGET_KEYS = "MATCH (k:ApiKey|RevokedKey) DELETE k"


class Keys:
    def __init__(self, stack):
        self._stack = stack

    def make(self, api, role="write", user=None, tenant=None):
        """A new key. `api` is closed to those without one by the time that it is returned."""
        making = create_key(api.runtime, tenant or api.tenant, Access[role.upper()], user)
        return _noticed(api, making)[1]

    def client(self, api, role="write", user=None, tenant=None):
        """A client of `api` with a new key, which it has as `.key`."""
        return self.client_with(api, self.make(api, role, user, tenant), tenant)

    def client_with(self, api, key, tenant=None):
        client = Api(api.url, tenant or api.tenant, key)
        client.key = key
        self._stack.enter_context(client.http)
        return client

    def revoke(self, api, key):
        _noticed(api, revoke_key(api.runtime, key))


def _noticed(api, change):
    async def change_and_refresh():
        outcome = await change
        assert await api.runtime.shared(Gate).keyring.refresh()
        return outcome

    return api.call(change_and_refresh())


@pytest.fixture
def keys(cypher):
    """One stored key closes every server on the database, so none may outlive its test."""
    with ExitStack() as stack:
        stack.callback(cypher, FORGET_KEYS)
        yield Keys(stack)
