"""The blocking client, which runs the asynchronous one's code on blocking sockets."""

from __future__ import annotations

import copy
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic

from ._async import AsyncClient, AsyncTask, Command, Info_co
from ._daemon import DaemonInfo, StrPath
from ._io import BlockingIO, finish, iterate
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


class _BlockingClient(AsyncClient):
    _io = BlockingIO()


class Task(Generic[Info_co]):
    """A handle on one task. Dropping it, or interrupting a wait, changes nothing for the task."""

    def __init__(self, task: AsyncTask[Info_co]) -> None:
        self.id = task.id
        self.info = task.info
        """The task as it was when this handle was made. `status` gives it as it is now."""
        self._task = task

    def __repr__(self) -> str:
        return f"<Task {self.id} {self.info.name!r}>"

    def status(self) -> TaskInfo:
        """The task as it is now."""
        return finish(self._task.status())

    def wait(self, **options: Unpack[WaitOptions]) -> Result:
        """Returns once the task has ended or is ready, or else as it is after `timeout_secs`."""
        return finish(self._task.wait(**options))

    def stop(self) -> TaskInfo:
        """Stops all its processes, and returns once it has ended. No notice follows for this session."""
        return finish(self._task.stop())

    def restart(self) -> Task[Started]:
        """Stops it and starts it again, as a new task."""
        return Task(finish(self._task.restart()))

    def send(self, text: str | bytes, *, close: bool = False) -> TaskInfo:
        """Writes to its input, adding no newline. It is never sent twice: a lost reply is a `ConnectionLostError`."""
        return finish(self._task.send(text, close=close))

    def signal(self, name: str) -> TaskInfo:
        """Sends a signal, such as `INT`. Like `send`, it is never sent twice."""
        return finish(self._task.signal(name))

    def logs(self, **options: Unpack[LogsOptions]) -> Output:
        """A bounded view of its log, as clean text: by default the tail."""
        return finish(self._task.logs(**options))

    def stream(self, *, offset: int = 0, stream: Stream = "stdout") -> Generator[str, None, None]:
        """Its output as it is written, until it ends. Pieces are not lines, and never split a character."""
        return iterate(self._task.stream(offset=offset, stream=stream))

    def stream_bytes(self, *, offset: int = 0, stream: Stream = "stdout") -> Generator[bytes, None, None]:
        """Like `stream`, byte for byte. It has no repeat, and no gap but for what `keep_tail` has dropped."""
        return iterate(self._task.stream_bytes(offset=offset, stream=stream))


class Client:
    """Runs tasks for one session. Its first call starts the daemon if need be.

    It holds nothing open between calls, and threads may share it.

    Args:
        session: Default: the one that the environment names, or `default`.
        home: The daemon's folder. Default: `TASKWARD_HOME`, or the usual one.
        program: Default: `TASKWARD_BIN`, the `taskward` installed with this package, or the one on `PATH`.
    """

    def __init__(
        self, session: str | None = None, *, home: StrPath | None = None, program: StrPath | None = None
    ) -> None:
        self._client: AsyncClient = _BlockingClient(session, home=home, program=program)

    @property
    def session(self) -> str:
        """The session that owns its tasks and gets their notices."""
        return self._client.session

    def connect(self) -> DaemonInfo:
        """Starts the daemon if none is running, even after a shutdown."""
        return finish(self._client.connect())

    def run(self, command: Command, **options: Unpack[RunOptions]) -> Task[Started]:
        """Starts a shell line, or a program with its arguments, in this process's folder and environment."""
        return Task(finish(self._client.run(command, **options)))

    def task(self, reference: str) -> Task[TaskInfo]:
        """The task with this id or prefix, or the session's newest of this name."""
        return Task(finish(self._client.task(reference)))

    def list(self, *, all_sessions: bool = False, **options: Unpack[ListOptions]) -> TaskList:
        """The session's tasks, newest first."""
        return finish(self._client.list(all_sessions=all_sessions, **options))

    def notices(self, *, wait_secs: int | None = None, lease_secs: int = 30) -> Generator[Event, None, None]:
        """The session's notices as they come, or until none has come for `wait_secs`.

        Each is acknowledged when the loop goes on to the next. One that the loop leaves by `break`, an exception or a
        crash is offered again after `lease_secs`.
        """
        return iterate(self._client.notices(wait_secs=wait_secs, lease_secs=lease_secs))

    def claim(self, **options: Unpack[ClaimOptions]) -> Inbox:
        """Takes all the session's notices for a lease, with a `text` for a model. Acknowledge it, or they return."""
        return finish(self._client.claim(**options))

    def acknowledge(self, handled: Event | Inbox) -> None:
        """Removes the notices of a claim, or one that `notices` gave, as before leaving its loop."""
        finish(self._client.acknowledge(handled))

    def peek(self) -> Inbox:
        """The session's notices, claimed or not. It changes nothing."""
        return finish(self._client.peek())

    def close_session(self) -> None:
        """Stops the session's tasks with no notices, and removes its logs."""
        finish(self._client.close_session())

    @contextmanager
    def scope(self, session: str | None = None) -> Iterator[Client]:
        """A client whose session is closed at the end of the block. The session is a new one, unless it is named."""
        scoped = copy.copy(self)
        scoped._client = self._client._for_scope(session)
        try:
            yield scoped
        finally:
            scoped.close_session()

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        repeatable: bool = False,
    ) -> Any:  # noqa: ANN401
        """Calls any route of the HTTP interface. A GET, or a `repeatable` call, is sent again if its reply is lost."""
        return finish(self._client.request(method, path, query=query, body=body, repeatable=repeatable))
