"""All that differs between the two clients.

The rest is written once, as coroutines. With `BlockingIO` they never suspend, so `finish` runs them with no event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol, TypeVar

import httpx

T = TypeVar("T")
Reply = tuple[httpx.Response, AsyncIterator[bytes]]
"""A reply's head, and its body as it comes."""


class IO(Protocol):
    def send(self, socket: str, request: httpx.Request) -> AbstractAsyncContextManager[Reply]:
        """Sends one request on a connection of its own. A bare transport has no time limit, proxy or retry."""

    async def sleep(self, secs: float) -> None: ...

    async def call_blocking(self, function: Callable[[], T]) -> T: ...


class AsyncIO:
    @asynccontextmanager
    async def send(self, socket: str, request: httpx.Request) -> AsyncIterator[Reply]:
        # There is no TLS, and `verify` would load the certificates all the same.
        async with httpx.AsyncHTTPTransport(uds=socket, verify=False) as transport:
            response = await transport.handle_async_request(request)
            yield response, response.aiter_raw()

    async def sleep(self, secs: float) -> None:
        await asyncio.sleep(secs)

    async def call_blocking(self, function: Callable[[], T]) -> T:
        return await asyncio.to_thread(function)


class BlockingIO:
    @asynccontextmanager
    async def send(self, socket: str, request: httpx.Request) -> AsyncIterator[Reply]:
        async def pieces() -> AsyncIterator[bytes]:
            for piece in response.iter_raw():
                yield piece

        with httpx.HTTPTransport(uds=socket, verify=False) as transport:
            response = transport.handle_request(request)
            yield response, pieces()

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
