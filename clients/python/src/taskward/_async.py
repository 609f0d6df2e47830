"""The client for asyncio."""

from __future__ import annotations

import codecs
import copy
import math
import os
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import anyio

from ._caller import default_session, inherit
from ._connection import Connection, Fields, countdown, session_path, task_path
from ._daemon import Daemon, DaemonInfo, StrPath
from ._io import IO, AsyncIO
from ._log import LogReader, is_final
from ._notices import InboxReader
from ._wire import decode
from .types import (
    ClaimOptions,
    Event,
    Inbox,
    ListOptions,
    LogsOptions,
    Output,
    Result,
    RunOptions,
    Started,
    Stream,
    TaskInfo,
    TaskList,
    WaitOptions,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Command = str | bytes | Sequence[str | bytes | os.PathLike[str]]
Info_co = TypeVar("Info_co", bound=TaskInfo, covariant=True)


class AsyncTask(Generic[Info_co]):
    """A handle on one task. Dropping it, or cancelling a wait, changes nothing for the task."""

    def __init__(self, connection: Connection, session: str, info: Info_co) -> None:
        self.id = info.id
        self.info = info
        """The task as it was when this handle was made. `status` gives it as it is now."""
        self._connection = connection
        self._session = session
        self._path = task_path(info.id)

    def __repr__(self) -> str:
        return f"<AsyncTask {self.id} {self.info.name!r}>"

    async def status(self) -> TaskInfo:
        """The task as it is now."""
        return decode(TaskInfo, await self._connection.json("GET", self._path))

    async def wait(self, **options: Unpack[WaitOptions]) -> Result:
        """Returns once the task has ended or is ready, or else as it is after `timeout_secs`."""
        limit = options.get("timeout_secs")
        left = None if limit is None or limit == math.inf else countdown(limit)

        def body() -> Fields:
            return {**options, "timeout_secs": left() if left else None}

        path, query = f"{self._path}/wait", {"session": self._session}
        return decode(Result, await self._connection.json("POST", path, query=query, body=body, repeatable=True))

    async def stop(self) -> TaskInfo:
        """Stops all its processes, and returns once it has ended. No notice follows for this session."""
        body = {"consume_for": self._session}
        return decode(TaskInfo, await self._connection.json("POST", f"{self._path}/stop", body=body, repeatable=True))

    async def restart(self) -> AsyncTask[Started]:
        """Stops it and starts it again, as a new task."""
        # All who restart one running task use the same key, and so get the same new task.
        body = {"idempotency_key": uuid.uuid4().hex if is_final(await self.status()) else f"restart/{self.id}"}
        path, query = f"{self._path}/restart", {"session": self._session}
        reply = await self._connection.json("POST", path, query=query, body=body, repeatable=True, is_start=True)
        return AsyncTask(self._connection, self._session, decode(Started, reply))

    async def send(self, text: str | bytes, *, close: bool = False) -> TaskInfo:
        """Writes to its input, adding no newline. It is never sent twice: a lost reply is a `ConnectionLostError`."""
        body = {"text": text, "close": close}
        return decode(TaskInfo, await self._connection.json("POST", f"{self._path}/input", body=body))

    async def signal(self, name: str) -> TaskInfo:
        """Sends a signal, such as `INT`. Like `send`, it is never sent twice."""
        return decode(TaskInfo, await self._connection.json("POST", f"{self._path}/signal", body={"signal": name}))

    async def logs(self, **options: Unpack[LogsOptions]) -> Output:
        """A bounded view of its log, as clean text: by default the tail."""
        return decode(Output, await self._connection.json("GET", f"{self._path}/output", query=options))

    async def stream(self, *, offset: int = 0, stream: Stream = "stdout") -> AsyncGenerator[str, None]:
        """Its output as it is written, until it ends. Pieces are not lines, and never split a character."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        async with aclosing(LogReader(self._connection, self.id, offset, stream)) as log:
            while piece := await log.read():
                if text := decoder.decode(piece):
                    yield text
        if rest := decoder.decode(b"", final=True):
            yield rest

    async def stream_bytes(self, *, offset: int = 0, stream: Stream = "stdout") -> AsyncGenerator[bytes, None]:
        """Like `stream`, byte for byte. It has no repeat, and no gap but for what `keep_tail` has dropped."""
        async with aclosing(LogReader(self._connection, self.id, offset, stream)) as log:
            while piece := await log.read():
                yield piece


class AsyncClient:
    """Like `Client`, for asyncio. Cancelling a call never stops a task."""

    _io: IO = AsyncIO()

    def __init__(
        self, session: str | None = None, *, home: StrPath | None = None, program: StrPath | None = None
    ) -> None:
        self._connection = Connection(self._io, Daemon(program, home))
        self._inbox = InboxReader(self._connection, default_session() if session is None else session)

    @property
    def session(self) -> str:
        """The session that owns its tasks and gets their notices."""
        return self._inbox.session

    async def connect(self) -> DaemonInfo:
        """Starts the daemon if none is running, even after a shutdown."""
        return await self._connection.ensure("start")

    async def run(self, command: Command, **options: Unpack[RunOptions]) -> AsyncTask[Started]:
        """Starts a shell line, or a program with its arguments, in this process's folder and environment."""
        body = {
            **inherit(options),
            "command" if isinstance(command, str | bytes) else "argv": command,
            "session": self.session,
        }
        if options.get("idempotency_key") is None:
            body["idempotency_key"] = uuid.uuid4().hex
        reply = await self._connection.json("POST", "/v1/tasks", body=body, repeatable=True, is_start=True)
        return AsyncTask(self._connection, self.session, decode(Started, reply))

    async def task(self, reference: str) -> AsyncTask[TaskInfo]:
        """The task with this id or prefix, or the session's newest of this name."""
        reply = await self._connection.json("GET", task_path(reference), query={"session": self.session})
        return AsyncTask(self._connection, self.session, decode(TaskInfo, reply))

    async def list(self, *, all_sessions: bool = False, **options: Unpack[ListOptions]) -> TaskList:
        """The session's tasks, newest first."""
        query = {**options, "session": None if all_sessions else self.session}
        return decode(TaskList, await self._connection.json("GET", "/v1/tasks", query=query))

    def notices(self, *, wait_secs: int | None = None, lease_secs: int = 30) -> AsyncGenerator[Event, None]:
        """The session's notices as they come, or until none has come for `wait_secs`.

        Each is acknowledged when the loop goes on to the next. One that the loop leaves by `break`, an exception or a
        crash is offered again after `lease_secs`.
        """
        return self._inbox.notices(wait_secs, lease_secs)

    async def claim(self, **options: Unpack[ClaimOptions]) -> Inbox:
        """Takes all the session's notices for a lease, with a `text` for a model. Acknowledge it, or they return."""
        return await self._inbox.claim(options)

    async def acknowledge(self, handled: Event | Inbox) -> None:
        """Removes the notices of a claim, or one that `notices` gave, as before leaving its loop."""
        if isinstance(handled, Inbox):
            await self._inbox.acknowledge_claim(handled.claim)
        else:
            await self._inbox.acknowledge_notice(handled)

    async def peek(self) -> Inbox:
        """The session's notices, claimed or not. It changes nothing."""
        return await self._inbox.peek()

    async def close_session(self) -> None:
        """Stops the session's tasks with no notices, and removes its logs."""
        await self._connection.json("DELETE", session_path(self.session), repeatable=True)

    @asynccontextmanager
    async def scope(self, session: str | None = None) -> AsyncIterator[AsyncClient]:
        """A client whose session is closed at the end of the block. The session is a new one, unless it is named."""
        scoped = self._for_scope(session)
        try:
            yield scoped
        finally:
            # anyio, which Starlette and the MCP SDK use, cancels every await in a cancelled scope.
            with anyio.CancelScope(shield=True):
                await scoped.close_session()

    def _for_scope(self, session: str | None) -> AsyncClient:
        scoped = copy.copy(self)
        scoped._inbox = InboxReader(self._connection, f"scope-{uuid.uuid4()}" if session is None else session)
        return scoped

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        repeatable: bool = False,
    ) -> Any:  # noqa: ANN401
        """Calls any route of the HTTP interface. A GET, or a `repeatable` call, is sent again if its reply is lost."""
        return await self._connection.json(method, path, query=query, body=body, repeatable=repeatable)
