"""One request and its reply, with every failure as one of our errors."""

import json
import os
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import httpx

from ._io import IO, Reply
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


@asynccontextmanager
async def send(io: IO, socket: str, request: httpx.Request) -> AsyncIterator[Reply]:
    """Gives a successful reply whose body is still to be read, or raises the daemon's refusal."""
    try:
        with _address(socket) as address:
            async with io.send(address, request) as (response, pieces):
                if response.is_error:
                    body = await read_all(pieces)
                    if not body.startswith(b"{"):
                        raise refusal("invalid_request", f"the daemon refused the request: {response.reason_phrase}")
                    refused = json.loads(body)["error"]
                    raise refusal(refused["code"], refused["message"])
                yield response, pieces
    except httpx.ConnectError as error:
        raise NotListening(f"cannot connect to {socket} ({error})") from error
    except httpx.TransportError as error:
        message = "the daemon went away before it had replied; check whether the call took effect"
        raise ConnectionLostError(message) from error


async def read_all(pieces: AsyncIterator[bytes]) -> bytes:
    return b"".join([piece async for piece in pieces])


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
