"""One request and its reply, with every failure as one of our errors."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from ._io import IO, Transport
from ._wire import encode_body
from .errors import ConnectionLostError, DaemonError, refusal
from .types import VERSION

_LONGEST_ADDRESS = 107 if sys.platform == "linux" else 103


class NotListening(DaemonError):
    """Nothing was sent, so any call may be made again."""


def build_request(
    method: str, path: str, query: Mapping[str, object], body: Mapping[str, object] | None
) -> httpx.Request:
    given = {name: value for name, value in query.items() if value is not None}
    params = {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}
    try:
        content = None if body is None else encode_body(body)
    except (TypeError, ValueError) as error:
        raise refusal("invalid_request", f"cannot encode the request: {error}") from error
    headers = {"user-agent": f"taskward/{VERSION} python", "connection": "close"}
    return httpx.Request(method, f"http://localhost{path}", params=params or None, headers=headers, content=content)


class Reply:
    """A successful reply, whose body is still to be read."""

    def __init__(self, transport: Transport, headers: httpx.Headers) -> None:
        self._transport = transport
        self.headers = headers

    async def read(self) -> bytes:
        """The next piece, which is empty at the end."""
        with _our_errors():
            return await self._transport.read()

    async def read_all(self) -> bytes:
        pieces = []
        try:
            while piece := await self.read():
                pieces.append(piece)
        finally:
            await self.close()
        return b"".join(pieces)

    async def close(self) -> None:
        await self._transport.close()


async def send(io: IO, socket: str, request: httpx.Request) -> Reply:
    """Returns the reply, or raises the daemon's refusal."""
    with _address(socket) as address, _our_errors():
        transport = io.transport(address)
        response = await transport.send(request)
    reply = Reply(transport, response.headers)
    if not response.is_error:
        return reply
    body = await reply.read_all()
    if not body.startswith(b"{"):
        raise refusal("invalid_request", f"the daemon refused the request: {response.reason_phrase}")
    refused = json.loads(body)["error"]
    raise refusal(refused["code"], refused["message"])


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except httpx.ConnectError as error:
        raise NotListening(f"cannot connect to the daemon's socket ({error})") from error
    except httpx.TransportError as error:
        message = "the daemon went away before it had replied; check whether the call took effect"
        raise ConnectionLostError(message) from error


@contextmanager
def _address(socket: str) -> Iterator[str]:
    """A socket whose path is too long for an address is named through a descriptor of its folder."""
    if len(os.fsencode(socket)) <= _LONGEST_ADDRESS:
        yield socket
        return
    if sys.platform != "linux":
        raise DaemonError(f"{socket} is too long for a socket's address; choose a shorter TASKWARD_HOME")
    try:
        folder = os.open(os.path.dirname(socket), os.O_RDONLY)
    except OSError as error:
        raise NotListening(f"cannot connect to {socket} ({error.strerror})") from error
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(socket)}"
    finally:
        os.close(folder)
