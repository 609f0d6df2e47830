"""What a task inherits from the process that starts it."""

import os
from contextlib import suppress

from ._wire import is_utf8
from .errors import refusal
from .types import RunOptions

_SESSION_VARIABLES = ("TASKWARD_SESSION", "TASKWARD_TASK_SESSION", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
# A pager is meant for a person at a terminal, and a task is told its own session.
_NOT_INHERITED = {"PAGER", "GIT_PAGER", "TASKWARD_SESSION"}


def default_session() -> str:
    return next(filter(None, map(os.environ.get, _SESSION_VARIABLES)), "default")


def inherit(options: RunOptions) -> dict[str, object]:
    """Adds this process's folder, environment and umask. A task for a pool runs elsewhere, and gets no environment."""
    cwd, umask = options.get("cwd"), options.get("umask")
    left_out = _NOT_INHERITED | {"PWD"} if cwd else _NOT_INHERITED
    variables = {} if options.get("pool") else os.environ.copy()
    inherited = {k: v for k, v in variables.items() if k and k not in left_out and "=" not in k and is_utf8(k)}
    return {
        **options,
        "cwd": _absolute(os.fsdecode(cwd or "")),
        "env": {**inherited, **(options.get("env") or {})},
        "umask": _own_umask() if umask is None else umask,
    }


def _absolute(folder: str) -> str:
    if os.path.isabs(folder):
        return folder
    try:
        return os.path.join(os.getcwd(), folder) if folder else os.getcwd()
    except OSError as error:
        raise refusal("invalid_request", "cannot find the current folder; give an absolute cwd") from error


def _own_umask() -> int:
    # os.umask reads it only by changing it for a moment, which other threads would see.
    with suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"Umask:"):
                return int(line.split()[1], 8)
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
