"""GraphQL over WebSocket, by the graphql-transport-ws protocol."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

import orjson
from graphql import OperationType
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from convotree.errors import ConvotreeError, UnavailableError
from convotree.server import access, answers, engine
from convotree.server.capacity import SMALL_BYTES, Loan
from convotree.server.error_reports import ReportedError, report
from convotree.server.parameters import Parameters, parameters_from, parse_json

_PROTOCOL = "graphql-transport-ws"
_INIT_SECONDS = 10
_LONGEST_REASON_BYTES = 123


class _CloseError(Exception):
    """Ends the connection with one of the protocol's codes."""

    def __init__(self, code: int, reason: object) -> None:
        self.code = code
        self.reason = str(reason).encode()[:_LONGEST_REASON_BYTES].decode(errors="ignore")

    @classmethod
    def denied(cls, error: ConvotreeError) -> _CloseError:
        return cls(1013 if isinstance(error, UnavailableError) else 4403, error)


class _Connection:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._settings = socket.app.state.runtime.settings
        self._operations: dict[str, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        try:
            await self._greet()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._end_with_access())
                while True:
                    await self._handle(*await self._receive(), tasks)
        except* _CloseError as closings:
            closing = closings.exceptions[0]
            assert isinstance(closing, _CloseError)
            if self._is_open():
                await self._socket.close(closing.code, closing.reason)
        except* WebSocketDisconnect:
            pass

    async def _greet(self) -> None:
        is_spoken = _PROTOCOL in self._socket.scope.get("subprotocols", ())
        await self._socket.accept(_PROTOCOL if is_spoken else None)
        if not is_spoken:
            raise _CloseError(4406, f"The subprotocol must be {_PROTOCOL}.")
        try:
            async with asyncio.timeout(_INIT_SECONDS):
                message, _ = await self._receive(is_first=True)
        except TimeoutError:
            raise _CloseError(4408, "No connection_init came in time.") from None
        if message["type"] != "connection_init":
            raise _CloseError(4401, "The first message must be connection_init.")
        try:
            await access.sign_in(self._socket.scope, _authorization(message.get("payload")))
        except ConvotreeError as error:
            raise _CloseError.denied(error) from None
        await self._send({"type": "connection_ack"})

    async def _end_with_access(self) -> None:
        raise _CloseError.denied(await access.ended(self._socket.scope))

    async def _handle(self, message: dict[str, Any], size: int, tasks: asyncio.TaskGroup) -> None:
        match message:
            case {"type": "connection_init"}:
                raise _CloseError(4429, "connection_init was sent twice.")
            case {"type": "complete", "id": str(name)}:
                if operation := self._operations.pop(name, None):
                    operation.cancel()
            case {"type": "subscribe", "id": str(name), "payload": payload} if name.isprintable():
                if name in self._operations:
                    raise _CloseError(4409, "An operation with this id is already running.")
                try:
                    self._settings.check(
                        "max_socket_operations",
                        len(self._operations) + 1,
                        "The number of operations on one socket",
                    )
                    parameters = parameters_from(payload)
                except ConvotreeError as error:
                    await self._send({"id": name, "type": "error", "payload": [report(error)]})
                else:
                    operating = self._operate(name, parameters, size)
                    self._operations[name] = tasks.create_task(operating)
            case _:
                raise _CloseError(4400, f"This is no message of {_PROTOCOL}.")

    async def _operate(self, name: str, parameters: Parameters, size: int) -> None:
        last: dict[str, object] = {"id": name, "type": "complete"}
        try:
            with access.operation_on_socket(self._socket.scope, size) as loan:
                await self._send_responses(name, parameters, loan)
        except ConvotreeError as error:
            last |= {"type": "error", "payload": [report(error)]}
        except ReportedError as failure:
            last |= {"type": "error", "payload": failure.reports}
        await self._send(last)
        del self._operations[name]

    async def _send_responses(self, name: str, parameters: Parameters, loan: Loan) -> None:
        caller = access.caller_of(self._socket.scope, loan)
        executor = engine.prepare(caller, *parameters)
        if executor.operation.operation is not OperationType.SUBSCRIPTION:
            await self._send_next(name, await answers.answer(executor, loan))
            return
        loan.become_stream()
        async with aclosing(answers.events(executor, loan)) as bodies:
            async for body in bodies:
                await self._send_next(name, body)
                del body

    async def _send_next(self, name: str, body: bytes) -> None:
        await self._send({"id": name, "type": "next", "payload": orjson.Fragment(body)})
        # uvicorn buffers what it is given, and waits for the client only before more.
        if len(body) > SMALL_BYTES:
            await self._send({"type": "pong"})

    async def _receive(self, is_first: bool = False) -> tuple[dict[str, Any], int]:
        """The next message that is no ping or pong, and its size."""
        while True:
            frame = await self._socket.receive()
            if frame["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            text = frame.get("text") or ""
            if is_first and len(text) > SMALL_BYTES:
                raise _CloseError(4400, "A message before connection_ack must be under 64 KiB.")
            try:
                self._settings.check("max_request_bytes", len(text), "The message's size")
                message = parse_json(text, self._settings)
            except ConvotreeError as error:
                raise _CloseError(4400, error) from None
            if not isinstance(message, dict) or "type" not in message:
                raise _CloseError(4400, "A message must be an object with a type.")
            if message["type"] == "ping":
                await self._send({"type": "pong"})
            elif message["type"] != "pong":
                return message, len(text)

    async def _send(self, message: dict[str, object]) -> None:
        """Waits while the client does not read, and so holds its operation back."""
        if not self._is_open():
            raise WebSocketDisconnect
        await self._socket.send_text(orjson.dumps(message).decode())

    def _is_open(self) -> bool:
        socket = self._socket
        return socket.client_state is socket.application_state is WebSocketState.CONNECTED


def _authorization(payload: object) -> str | None:
    """Clients put it at the top of connection_init's payload, or under `headers`."""
    match payload:
        case (
            {"Authorization": str(given)}
            | {"authorization": str(given)}
            | {"headers": {"Authorization": str(given)}}
            | {"headers": {"authorization": str(given)}}
        ):
            return given.encode(errors="replace").decode()
    return None


async def _socket(socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect):
        await _Connection(socket).serve()


routes: list[BaseRoute] = [WebSocketRoute("/graphql", _socket)]
