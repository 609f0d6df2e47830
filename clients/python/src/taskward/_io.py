"""All that differs between the two clients.

The rest is written once, as coroutines. With `BlockingIO` they never suspend, so `finish` runs them with no event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Protocol, TypeVar

import httpx

T = TypeVar("T")


class Transport(Protocol):
    """One request on a connection of its own. httpx's bare transports have no time limit, proxy or retry."""

    async def send(self, request: httpx.Request) -> httpx.Response: ...

    async def read(self) -> bytes:
        """The next piece of the reply's body, which is empty at its end."""

    async def close(self) -> None: ...


class IO(Protocol):
    def transport(self, socket: str) -> Transport: ...

    async def sleep(self, secs: float) -> None: ...

    async def call_blocking(self, function: Callable[[], T]) -> T: ...


class AsyncTransport:
    def __init__(self, socket: str) -> None:
        # There is no TLS, and `verify` would load the certificates all the same.
        self._transport = httpx.AsyncHTTPTransport(uds=socket, verify=False)

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        self._pieces = response.aiter_raw()
        return response

    async def read(self) -> bytes:
        return await anext(self._pieces, b"")

    async def close(self) -> None:
        await self._transport.aclose()


class BlockingTransport:
    def __init__(self, socket: str) -> None:
        self._transport = httpx.HTTPTransport(uds=socket, verify=False)

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = self._transport.handle_request(request)
        self._pieces = response.iter_raw()
        return response

    async def read(self) -> bytes:
        return next(self._pieces, b"")

    async def close(self) -> None:
        self._transport.close()


class AsyncIO:
    def transport(self, socket: str) -> Transport:
        return AsyncTransport(socket)

    async def sleep(self, secs: float) -> None:
        await asyncio.sleep(secs)

    async def call_blocking(self, function: Callable[[], T]) -> T:
        return await asyncio.to_thread(function)


class BlockingIO:
    def transport(self, socket: str) -> Transport:
        return BlockingTransport(socket)

    async def sleep(self, secs: float) -> None:
        time.sleep(secs)  # noqa: ASYNC251

    async def call_blocking(self, function: Callable[[], T]) -> T:
        return function()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking call tried to suspend")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield finish(items.__anext__())
    except StopAsyncIteration:
        pass
    finally:
        finish(items.aclose())
