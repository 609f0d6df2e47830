"""Calls to the daemon, carried on across its crashes, restarts and upgrades."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from ._daemon import Daemon, DaemonInfo, Mode
from ._http import NotListening, Reply, build_request, send
from ._io import IO
from ._wire import path_segment
from .errors import ConnectionLostError, DaemonError, TaskwardError

T = TypeVar("T")
Fields = Mapping[str, object]

# How long a call goes on while it meets nothing but failures.
_PATIENCE_SECS = 30
# A connection that lasted this long shows that the daemon had recovered.
_STABLE_SECS = 1


class Connection:
    def __init__(self, io: IO, daemon: Daemon) -> None:
        self._io = io
        self._daemon = daemon

    async def ensure(self, mode: Mode) -> DaemonInfo:
        asked_at = time.monotonic()
        return await self._io.call_blocking(lambda: self._daemon.ensure(mode, asked_at))

    async def json(
        self,
        method: str,
        path: str,
        *,
        query: Fields | None = None,
        body: Fields | Callable[[], Fields] | None = None,
        repeatable: bool = False,
        is_start: bool = False,
    ) -> Any:  # noqa: ANN401
        """Makes a call. A GET, or one that is `repeatable`, is sent again when its reply is lost.

        A `body` that is a function is called afresh for each attempt. A call that starts a task is like a new command:
        it starts the daemon even after a shutdown.
        """

        async def attempt(socket: str) -> bytes:
            request = build_request(method, path, query or {}, body() if callable(body) else body)
            return await (await send(self._io, socket, request)).read_all()

        return json.loads(await self._retry(attempt, repeatable or method == "GET", is_start))

    async def open(self, path: str, query: Fields) -> Reply:
        """A GET whose body the caller reads."""
        request = build_request("GET", path, query, None)
        return await self._retry(lambda socket: send(self._io, socket, request), repeatable=True, is_start=False)

    async def _retry(self, attempt: Callable[[str], Awaitable[T]], repeatable: bool, is_start: bool) -> T:
        daemon = self._daemon.info or await self.ensure("start")
        failures, failing_since, may_replace = 0, time.monotonic(), True
        while True:
            began = time.monotonic()
            try:
                return await attempt(daemon.socket)
            except TaskwardError as error:
                failure = error
            if failure.code == "invalid_request" and may_replace and await self._was_outdated(daemon):
                daemon, may_replace = await self._replace(failure), False
                continue
            is_gone = isinstance(failure, NotListening)
            if not is_gone and not (repeatable and await self._is_interruption(failure, is_start)):
                raise failure
            mode: Mode = "start" if is_start and failures == 0 else "reconnect"
            if time.monotonic() - began >= _STABLE_SECS:
                failures, failing_since = 0, time.monotonic()
            if time.monotonic() - failing_since > _PATIENCE_SECS:
                raise failure
            await self.pause(failures)
            failures += 1
            if is_gone:
                daemon = await self.ensure(mode)

    async def _was_outdated(self, known: DaemonInfo) -> bool:
        """An older program may have started another daemon since this client last asked."""
        return known.outdated or (await self.ensure("reconnect")).outdated

    async def _replace(self, refused: TaskwardError) -> DaemonInfo:
        try:
            return await self.ensure("replace")
        except DaemonError as error:
            raise DaemonError(f"{error} (it refused the call: {refused})") from refused

    async def _is_interruption(self, failure: TaskwardError, is_start: bool) -> bool:
        if failure.code != "closed":
            return isinstance(failure, ConnectionLostError)
        # A daemon that is not shutting down refuses a start in the same way, while admission is off.
        return not is_start or bool((await self.json("GET", "/v1/admission"))["open"])

    async def pause(self, failures: int) -> None:
        """Sleeps longer the more failures there have been."""
        await self._io.sleep(min(0.002 * 2**failures, 0.25))


def countdown(secs: float) -> Callable[[], float]:
    """Counts down from `secs`, so that a wait ends at the same time however often it reconnects."""
    end = time.monotonic() + secs
    # A negative time is passed on, for the daemon to refuse.
    return lambda: max(end - time.monotonic(), min(secs, 0))


def task_path(reference: str) -> str:
    return f"/v1/tasks/{path_segment(reference)}"


def session_path(name: str) -> str:
    return f"/v1/sessions/{path_segment(name)}"
