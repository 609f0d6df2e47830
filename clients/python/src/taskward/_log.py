"""Following a task's raw log."""

from collections.abc import AsyncGenerator

from ._connection import Connection, task_path
from ._http import NotListening, build_request, send
from ._wire import decode
from .errors import ConnectionLostError, TaskwardError, refusal
from .types import Stream, TaskInfo

# After this many replies in a row with none of the bytes that are due, the fault is the log's and not a crash.
_MAX_EMPTY_REPLIES = 6


def is_final(task: TaskInfo) -> bool:
    return task.status not in ("queued", "running")


async def follow(connection: Connection, task_id: str, offset: int, stream: Stream) -> AsyncGenerator[bytes, None]:
    path, empty_replies = task_path(task_id), 0
    while True:
        start = offset
        query = {"follow": True, "contiguous": True, "offset": offset, "stream": stream}
        request = build_request("GET", f"{path}/log", query, None)
        try:
            async with send(connection.io, await connection.socket(), request) as (response, pieces):
                offset = int(response.headers.get("taskward-offset", start))
                async for piece in pieces:
                    offset += len(piece)
                    yield piece
        except TaskwardError as error:
            if not isinstance(error, NotListening | ConnectionLostError) and error.code != "closed":
                raise
        # A reply also ends at a crash or a gap, so only the task can say whether that was all. Asking reconnects.
        task = decode(TaskInfo, await connection.json("GET", path))
        log = task.stderr if stream == "stderr" and task.stderr else task
        if is_final(task) and offset >= log.bytes:
            return
        empty_replies = empty_replies + 1 if offset == start < log.bytes else 0
        if empty_replies >= _MAX_EMPTY_REPLIES:
            message = f"the log breaks off after {offset} of its {log.bytes} bytes; check {log.log_path}"
            raise refusal("storage", message)
        if offset == start:
            await connection.pause(5 + empty_replies)
