"""Every test that takes `connect` or `tasks` runs twice: with `Client`, and with `AsyncClient`."""

import asyncio
import inspect
import os
import tempfile
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import pytest
from support import PROGRAM, Home

from taskward import AsyncClient, AsyncTask, Client

T = TypeVar("T")
Connect = Callable[..., Client]


class OnLoop:
    """Makes an asynchronous client or handle look like a blocking one, by running it on another thread's loop."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop) -> None:
        self.target, self.loop = target, loop

    def __getattr__(self, name: str) -> object:
        member = getattr(self.target, name)
        return (lambda *args, **options: self._adapt(member(*args, **options))) if callable(member) else member

    def _await(self, awaitable: Awaitable[T]) -> T:
        async def main() -> T:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(main(), self.loop).result()

    def _adapt(self, value: object) -> object:
        if inspect.isawaitable(value):
            return self._adapt(self._await(value))
        if isinstance(value, AsyncGenerator):
            return self._iterate(value)
        if isinstance(value, AbstractAsyncContextManager):
            return self._enter(value)
        return OnLoop(value, self.loop) if isinstance(value, AsyncClient | AsyncTask) else value

    def _iterate(self, items: AsyncGenerator[T, None]) -> Iterator[T]:
        while (item := self._await(anext(items, None))) is not None:
            yield item

    @contextmanager
    def _enter(self, manager: AbstractAsyncContextManager[Any]) -> Iterator[object]:
        try:
            yield self._adapt(manager.__aenter__())
        except Exception as error:
            if not self._await(manager.__aexit__(type(error), error, error.__traceback__)):
                raise
        else:
            self._await(manager.__aexit__(None, None, None))


@pytest.fixture
def home(monkeypatch: pytest.MonkeyPatch) -> Iterator[Home]:
    # Not pytest's folder, whose path is too long for a socket's address.
    with tempfile.TemporaryDirectory(prefix="taskward-test-") as folder:
        home = Home(Path(folder).resolve())
        for name in os.environ.keys() - {"PATH", "CI", "PYTEST_CURRENT_TEST", "TASKWARD_RELEASED_BIN"}:
            monkeypatch.delenv(name)
        monkeypatch.setenv("TASKWARD_BIN", PROGRAM)
        monkeypatch.setenv("TASKWARD_HOME", str(home.root))
        monkeypatch.chdir(home.folder)
        yield home
        home.close()


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request: pytest.FixtureRequest, home: Home) -> Iterator[Connect]:
    if request.param == "blocking":
        yield Client
        return
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield lambda *args, **options: cast(Client, OnLoop(AsyncClient(*args, **options), loop))
    asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def tasks(connect: Connect) -> Client:
    # The name needs escaping, in a path and in a query.
    return connect("chat/1 & é?")
