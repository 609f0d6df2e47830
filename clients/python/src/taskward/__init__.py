"""The client of Taskward, a supervisor of background tasks."""

from ._async import AsyncClient, AsyncTask
from ._daemon import DaemonInfo
from ._sync import Client, Task
from .errors import (
    ConflictError,
    ConnectionLostError,
    DaemonError,
    InvalidRequestError,
    NoRoomError,
    TaskwardError,
    UnknownTaskError,
)
from .types import VERSION, Event, Inbox, Output, Result, Started, Status, TaskInfo, TaskList

__version__ = VERSION
__all__ = [
    "AsyncClient",
    "AsyncTask",
    "Client",
    "ConflictError",
    "ConnectionLostError",
    "DaemonError",
    "DaemonInfo",
    "Event",
    "Inbox",
    "InvalidRequestError",
    "NoRoomError",
    "Output",
    "Result",
    "Started",
    "Status",
    "Task",
    "TaskInfo",
    "TaskList",
    "TaskwardError",
    "UnknownTaskError",
]
