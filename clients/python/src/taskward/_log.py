"""Following a task's raw log."""

from contextlib import suppress

from ._connection import Connection, task_path
from ._http import Reply
from ._wire import decode
from .errors import ConnectionLostError, refusal
from .types import Stream, TaskInfo

# After this many replies in a row with none of the bytes that are due, the fault is the log's and not a crash.
_MAX_EMPTY_REPLIES = 6


def is_final(task: TaskInfo) -> bool:
    return task.status not in ("queued", "running")


class LogReader:
    """Not a generator: an event loop that ends closes nested ones in any order, and reports the errors that follow."""

    def __init__(self, connection: Connection, task_id: str, offset: int, stream: Stream) -> None:
        self._connection = connection
        self._path = task_path(task_id)
        self._offset = offset
        self._stream = stream
        self._reply: Reply | None = None

    async def read(self) -> bytes:
        """The next piece, which is empty once the task has ended and all is read."""
        empty_replies = 0
        while True:
            if self._reply is None:
                query = {"follow": True, "contiguous": True, "offset": self._offset, "stream": self._stream}
                self._reply = await self._connection.open(f"{self._path}/log", query)
                self._offset = int(self._reply.headers.get("taskward-offset", self._offset))
            with suppress(ConnectionLostError):
                if piece := await self._reply.read():
                    self._offset += len(piece)
                    return piece
            await self.aclose()
            # A reply also ends at a crash or a gap, so only the task can say whether that was all.
            task = decode(TaskInfo, await self._connection.json("GET", self._path))
            log = task.stderr if self._stream == "stderr" and task.stderr else task
            if is_final(task) and self._offset >= log.bytes:
                return b""
            empty_replies = empty_replies + 1 if self._offset < log.bytes else 0
            if empty_replies > _MAX_EMPTY_REPLIES:
                message = f"the log breaks off after {self._offset} of its {log.bytes} bytes; check {log.log_path}"
                raise refusal("storage", message)
            await self._connection.pause(3 + empty_replies)

    async def aclose(self) -> None:
        reply, self._reply = self._reply, None
        if reply:
            await reply.close()
