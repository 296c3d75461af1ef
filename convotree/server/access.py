"""The one check in front of every endpoint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from convotree.errors import (
    ConvotreeError,
    UnauthenticatedError,
)
from convotree.operations.runtime import Caller, Runtime
from convotree.server.capacity import Capacities, Loan
from convotree.server.credentials import Credential
from convotree.server.keyring import Keyring
from convotree.server.locality import check_local
from convotree.server.rates import Rates
from convotree.server.responses import refusal

_VISIT = "convotree.visit"


class Gate:
    """What the guard keeps for one runtime."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.keyring = Keyring(runtime)
        self.rates = Rates(runtime.settings)
        self.capacities = Capacities(runtime.settings)


@dataclass(slots=True)
class _Visit:
    """One request or socket."""

    gate: Gate
    authorization: str
    credential: Credential | None = None
    loan: Loan | None = None

    def signed_in(self) -> Credential:
        if self.credential is None:
            raise UnauthenticatedError("No credential has been given on this connection.")
        return self.credential

    def borrow(self, *, is_stream: bool = False) -> Loan:
        """In place of any earlier loan. Sockets that have not signed in count as one holder."""
        holder = self.credential.id if self.credential else ""
        loan = Loan(self.gate.capacities, holder, is_stream=is_stream)
        self.give_back()
        self.loan = loan
        return loan

    def give_back(self) -> None:
        if self.loan:
            self.loan.give_back()


def gate_of(scope: Scope) -> Gate:
    return _visit_of(scope).gate


def credential_of(scope: Scope) -> Credential | None:
    return _visit_of(scope).credential if _VISIT in scope else None


def loan_of(scope: Scope) -> Loan:
    loan = _visit_of(scope).loan
    assert loan, "A public page has none."
    return loan


def caller_of(scope: Scope, loan: Loan | None = None) -> Caller:
    """The only way to data. A public page has no caller, nor has a socket before `sign_in`."""
    visit = _visit_of(scope)
    credential = visit.signed_in()
    caller = visit.gate.runtime.caller(credential.tenant, credential.user, credential.access)
    caller.store.make_room = (loan or loan_of(scope)).make_room
    return caller


async def sign_in(scope: Scope, authorization: str | None) -> None:
    """Admit a socket by what its first message gives, or else by its handshake's header."""
    visit = _visit_of(scope)
    visit.authorization = authorization or visit.authorization
    visit.credential = await visit.gate.keyring.identify(visit.authorization)
    visit.borrow(is_stream=True)


@contextmanager
def operation_on_socket(scope: Scope, size: int) -> Iterator[Loan]:
    """It counts as a request would whose body has that size."""
    visit = _visit_of(scope)
    credential = visit.signed_in()
    visit.gate.rates.charge(credential)
    loan = Loan(visit.gate.capacities, credential.id)
    try:
        loan.grow(size)
        yield loan
    finally:
        loan.give_back()


async def ended(scope: Scope) -> ConvotreeError:
    """Wait until a stream must end, and return why."""
    visit = _visit_of(scope)
    return await visit.gate.keyring.watch(visit.authorization)


def _visit_of(scope: Scope) -> _Visit:
    visit: _Visit = scope[_VISIT]
    return visit


class Guard:
    def __init__(
        self, app: ASGIApp, gate: Callable[[], Gate], is_public: Callable[[Scope], bool]
    ) -> None:
        self._app = app
        self._gate = gate
        self._is_public = is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        try:
            receive = await self._admit(scope, receive)
        except ConvotreeError as error:
            await refusal(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
        finally:
            if _VISIT in scope:
                _visit_of(scope).give_back()

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        gate, headers = self._gate(), dict(scope["headers"])
        visit = scope[_VISIT] = _Visit(gate, headers.get(b"authorization", b"").decode("latin-1"))
        is_public = scope["type"] == "http" and self._is_public(scope)
        if gate.keyring.is_open:
            check_local(scope, headers, gate.runtime.settings.cors_origins, is_public)
        if scope["type"] == "websocket":
            visit.borrow(is_stream=True)
        elif not is_public:
            visit.credential = await gate.keyring.identify(visit.authorization)
            gate.rates.charge(visit.credential)
            # A body that is past the limit is streamed or refused, and never held whole.
            loan, most = visit.borrow(), gate.runtime.settings.max_request_bytes
            if b"transfer-encoding" in headers:
                return _metered(receive, loan, most)
            loan.grow(min(int(headers.get(b"content-length", 0)), most))
        return receive


def _metered(receive: Receive, loan: Loan, most: int) -> Receive:
    """For a body that does not state its length."""
    size = 0

    async def receive_counting() -> Message:
        nonlocal size
        message = await receive()
        if part := message.get("body"):
            size += len(part)
            loan.grow(min(size, most))
        return message

    return receive_counting
