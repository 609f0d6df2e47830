"""The failures of a call. A task that fails is a result, not an error."""


class TaskwardError(Exception):
    """Any failure of a call."""

    code: str
    """The daemon's `ErrorCode`, or else `no_daemon` or `connection_lost`."""


class InvalidRequestError(TaskwardError, ValueError):
    """An option is wrong, or the request is too large."""


class UnknownTaskError(TaskwardError, LookupError):
    """No task has that id, prefix or name."""


class ConflictError(TaskwardError):
    """The call does not fit the task's state, as in sending input to one that has ended."""


class NoRoomError(TaskwardError):
    """There is no slot, place in the queue or log budget for another task."""


class DaemonError(TaskwardError):
    """No daemon answers, and none can or may be started."""

    code = "no_daemon"


class ConnectionLostError(TaskwardError):
    """The daemon went away during a call, which may or may not have taken effect."""

    code = "connection_lost"


_CLASSES: dict[str, type[TaskwardError]] = {
    "invalid_request": InvalidRequestError,
    "too_large": InvalidRequestError,
    "unknown_task": UnknownTaskError,
    "conflict": ConflictError,
    "slots_full": NoRoomError,
    "queue_full": NoRoomError,
    "budget_exhausted": NoRoomError,
}


def refusal(code: str, message: str) -> TaskwardError:
    """The error of the class that goes with `code`."""
    error = _CLASSES.get(code, TaskwardError)(message)
    error.code = code
    return error
